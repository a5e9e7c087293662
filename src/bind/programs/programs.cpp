// Reads a command line by the rows of known.cpp.
#include "programs/programs.hpp"

#include <numeric>

#include "base/text.hpp"
#include "programs/known.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

using Words = std::span<const std::string_view>;
using Argument = KnownProgram::Argument;

bool fits(std::string_view word, std::string_view patterns) {
    return std::ranges::any_of(split_nonempty(patterns, ' '), [&](std::string_view pattern) {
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
Words line_of(const KnownProgram& program, Words words, std::string_view text) {
    for (std::size_t at = 0; at < words.size(); ++at) {
        const auto name = file_name(words[at]);
        const auto is_subcommand = [&](std::string_view word) { return fits(word, program.subcommands); };
        if (fits(name, program.commands) && (program.subcommands.empty() || holds(name, '.') ||
                                             std::ranges::any_of(words.last(words.size() - at), is_subcommand)))
            return words.subspan(at);
        if (at > 0 && fits(words[at], program.own_arguments)) return words;
    }
    if (program.imports.empty() || text.empty()) return {};
    const auto lines = fmt::format("\n{}", text);
    for (const auto module : split_nonempty(program.imports, ' '))
        for (const char* statement : {"import", "from"})
            for (const char end : {' ', '.', ',', '\n'})
                if (has_text(lines, fmt::format("\n{} {}{}", statement, module, end))) return words;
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

bool has_pinning_flag(const KnownProgram& program, Words line) {
    for (std::size_t at = 0; at < line.size(); ++at)
        if (fits(line[at], program.pinning_flags) && (at + 1 == line.size() || !fits(line[at + 1], "off auto")))
            return true;
    return false;
}

}  // namespace

bool calls_pinning_function(std::string_view python) {
    return std::ranges::any_of(split(python, '\n'), [](std::string_view line) {
        line = line.substr(0, line.find('#'));
        // Without an argument, psutil's function only reads.
        return has_text(line, "sched_setaffinity(") || has_text(line, "tilebind.bind(") ||
               (has_text(line, ".cpu_affinity(") && !has_text(line, ".cpu_affinity()"));
    });
}

ProgramTraits traits_of(std::span<const std::string> words, const Environment& environment, std::string_view text) {
    const auto single = single_words(words);
    const auto mentions = [&](std::string_view what) { return text.find(what) != std::string_view::npos; };
    const bool is_script = !holds(text, '\0');
    ProgramTraits traits;
    traits.is_python = (is_script && mentions("python")) || std::ranges::any_of(single, [](std::string_view word) {
                           return fits(file_name(word), "python* pypy* ipython*") || word.ends_with(".py");
                       });
    traits.asks_for_locality = mentions("Comm_split_type") || mentions("comm_split_type") || mentions(".Split_type");
    for (const auto& program : known_programs()) {
        const auto line = line_of(program, single, is_script ? text : "");
        if (line.empty()) continue;
        traits.name = program.name;
        if (program.choice) traits.rule = {*program.choice};
        for (const auto& site : program.site_rules)
            if (lower(environment.get(site.variable).value_or("")) == site.value) traits.rule = site.rule;
        traits.counts_threads = program.counts_threads || fits(file_name(line[0]), program.always_counts_threads);
        traits.pins_itself = has_pinning_flag(program, line);
        traits.starts_workers = program.starts_workers;
        traits.needs_all_gpus = program.needs_all_gpus;
        for (const auto& argument : program.arguments) read_argument(argument, line, traits);
        break;
    }
    return traits;
}

}  // namespace tilebind
