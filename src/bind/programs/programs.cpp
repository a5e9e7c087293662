// Reads a command line by the rows of known.cpp.
#include "programs/programs.hpp"

#include <numeric>

#include "base/text.hpp"
#include "launchers/launchers.hpp"
#include "node/site.hpp"
#include "probe/models.hpp"
#include "programs/known.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

using Words = std::span<const std::string_view>;
using Argument = KnownProgram::Argument;

bool fits(std::string_view word, const Patterns& patterns) {
    return std::ranges::any_of(patterns, [&](std::string_view pattern) {
        return pattern.ends_with('*') ? word.starts_with(pattern.substr(0, pattern.size() - 1)) : word == pattern;
    });
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// Also those inside the text of `sh -c`, and with "--a=b" as two.
std::vector<std::string_view> single_words(std::span<const std::string> words) {
    std::vector<std::string_view> single;
    for (std::string_view rest : words)
        while (!rest.empty()) {
            const auto end = std::min(rest.find_first_of(" \t\n;="), rest.size());
            if (end > 0) single.push_back(rest.substr(0, end));
            rest.remove_prefix(std::min(end + 1, rest.size()));
        }
    return single;
}

/// The words from the program's name on. Empty if the line does not start it.
Words line_of(const KnownProgram& program, Words words) {
    for (std::size_t at = 0; at < words.size(); ++at) {
        const auto name = file_name(words[at]);
        const auto is_subcommand = [&](std::string_view word) { return fits(word, program.subcommands); };
        if (fits(name, program.commands) && (program.subcommands.empty() || holds(name, '.') ||
                                             std::ranges::any_of(words.last(words.size() - at), is_subcommand)))
            return words.subspan(at);
        if (at > 0 && fits(words[at], program.own_arguments)) return words;
    }
    return {};
}

/// The word before the argument's value, and the value.
Words value_of(const Argument& argument, Words line) {
    bool is_inside = false;
    for (std::size_t at = 0; at + 1 < line.size(); ++at) {
        if (line[at].starts_with('-')) is_inside = fits(line[at], argument.flags);
        if (is_inside && (argument.keywords.empty() || fits(line[at], argument.keywords))) return line.subspan(at, 2);
    }
    return {};
}

std::vector<int> gpu_numbers(KnownProgram::Meaning meaning, std::string_view value) {
    using Meaning = KnownProgram::Meaning;
    std::vector<int> numbers;
    const auto add = [&](std::string_view digits) {
        if (const auto number = whole_number(digits); number && *number < limits::devices) numbers.push_back(*number);
    };
    if (meaning == Meaning::gpu_digits && !holds(value, ','))
        for (const char& digit : value) add({&digit, 1});
    else
        std::ranges::for_each(split(value, ','), add);
    if (meaning == Meaning::gpu_count && !numbers.empty()) {
        numbers.resize(numbers[0]);
        std::iota(numbers.begin(), numbers.end(), 0);
    }
    return numbers;
}

void read_argument(const Argument& argument, Words line, ProgramTraits& traits) {
    using Meaning = KnownProgram::Meaning;
    const auto words = value_of(argument, line);
    if (words.empty()) return;
    if (argument.meaning == Meaning::threads) {
        traits.counts_threads = traits.counts_threads || words[1] != "0";
        return;
    }
    const auto numbers = gpu_numbers(argument.meaning, words[1]);
    if (numbers.empty()) return;
    traits.gpu_words += fmt::format("{}{} {}", traits.gpu_words.empty() ? "" : " ", words[0], words[1]);
    if (argument.meaning == Meaning::gpu_factor) {
        traits.gpus_needed = std::min<int>(std::max(1, traits.gpus_needed) * numbers[0], limits::devices);
    } else {
        traits.rule = {argument.choice, numbers};
        traits.gpus_needed = std::max(traits.gpus_needed, std::ranges::max(numbers) + 1);
    }
}

/// A program may pick in an order of its own on a machine that it knows.
GpuRule rule_of(const KnownProgram& program, GpuChoice choice, const Environment& environment, const SiteFacts& site) {
    const auto name = lower(program.name);
    std::string order(site_value(site, site_key::gpu_order, name));
    if (order.empty() && !site_that_states(fmt::format("{}{}", site_key::gpu_order, name)).empty())
        order = site_value(site_shown_by(environment), site_key::gpu_order, name);
    if (order == "reversed") return {GpuChoice::reversed};
    return {choice, {}, gpu_numbers(KnownProgram::Meaning::gpu_number, order)};
}

bool has_pinning_flag(const KnownProgram& program, Words line) {
    for (std::size_t at = 0; at < line.size(); ++at)
        if (fits(line[at], program.pinning_flags) &&
            (at + 1 == line.size() || !is_among(line[at + 1], {"off", "auto"})))
            return true;
    return false;
}

}  // namespace

ProgramTraits traits_of(std::span<const std::string> words, const Environment& environment, const SiteFacts& site) {
    const auto single = single_words(words);
    ProgramTraits traits;
    for (const auto word : single) {
        const bool is_torchrun = is_among(file_name(word), torchrun_launcher.processes.commands);
        traits.starts_ranks = traits.starts_ranks || is_launcher_command(word);
        traits.starts_torchrun = traits.starts_torchrun || is_torchrun;
        traits.mentions_tilebind = traits.mentions_tilebind || file_name(word).starts_with("tilebind");
        traits.mentions_local_rank = traits.mentions_local_rank || has_text(word, "LOCAL_RANK") ||
                                     is_among(word, {"--local_rank", "--local-rank"});
    }
    for (const auto& program : known_programs()) {
        const auto line = line_of(program, single);
        if (line.empty()) continue;
        traits.name = program.name;
        if (program.choice) traits.rule = rule_of(program, *program.choice, environment, site);
        traits.counts_threads = fits(file_name(line[0]), program.always_counts_threads);
        traits.counts_machine = program.counts_machine;
        traits.pins_itself = has_pinning_flag(program, line);
        for (const auto& argument : program.arguments) read_argument(argument, line, traits);
        break;
    }
    return traits;
}

bool is_set_up_for_oneccl(const Environment& environment, bool workers_are_planned) {
    const Names settings{"CCL_WORKER_", "CCL_PROCESS_", "CCL_ATL_",  "CCL_ZE_", "CCL_KVS_",  "CCL_LOCAL_", "CCL_TOPO_",
                         "CCL_ALL",     "CCL_REDUCE",   "CCL_BCAST", "CCL_OP_", "CCL_SYCL_", "CCL_ENABLE_"};
    for (const auto& [name, value] : environment.all())
        for (const auto setting : settings)
            if (name.starts_with(setting) && !(workers_are_planned && setting == "CCL_WORKER_")) return true;
    return false;
}

}  // namespace tilebind
