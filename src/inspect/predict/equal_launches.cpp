#include "predict/equal_launches.hpp"

#include "base/text.hpp"
#include "predict/pinning_tools.hpp"
#include "predict/prefixes.hpp"
#include "predict/read_launch.hpp"
#include "predict/unknown_programs.hpp"
#include "programs/programs.hpp"
#include "script/setting_names.hpp"
#include "simulators/worker_line.hpp"

namespace tilebind {
namespace {

/// The words from the program on, behind the wrappers that are known by name. Empty where that is in doubt.
std::span<const Word> plain_program(const Node& node, std::span<const Word> words, const ShellVariables& variables) {
    for (words = behind_launcher(words); !words.empty();) {
        words = behind_prefixes(words);
        const auto name = base_name(words[0]);
        if (script_called(words, variables) || variables.file(words[0].value()) != nullptr) return {};
        if (const auto workers = read_worker_line(words)) {
            words = words.subspan(workers->program_at);
        } else if (is_site_script(node, name)) {
            words = words.subspan(1);
        } else if (name == "tilebind") {
            const auto dashes = std::ranges::find(words, "--", &Word::text);
            words = {dashes == words.end() ? dashes : dashes + 1, words.end()};
        } else {
            return name.starts_with('-') ? std::span<const Word>() : words;
        }
    }
    return words;
}

/// What a program's arguments tell the audit. Empty if they may tell it more.
std::optional<std::string> signs_in(std::span<const Word> program, const ShellVariables& variables) {
    if (program.empty() || seems_launcher(program) || counts_workers(program) || seems_script(program) ||
        is_shell(program[0].text))
        return std::nullopt;
    const auto traits = traits_of(transformed(program, &Word::text), {});
    auto signs =
        fmt::format("{} {} {} {} {} {} {} {}", traits.name, traits.gpu_words, traits.counts_threads, traits.pins_itself,
                    traits.starts_ranks, traits.mentions_local_rank, may_start_another(program), program.size() > 1);
    for (const auto& word : program) {
        if (!word.text.ends_with(".py")) continue;
        if (variables.file(word.value()) != nullptr) return std::nullopt;
        signs += ' ' + word.value();
    }
    return signs;
}

}  // namespace

std::string binding_key(const Node& node, const FoundLaunch& launch, const ShellVariables& variables) {
    const auto& command = launch.command;
    const auto program = plain_program(node, command.words, variables);
    const auto signs = signs_in(program, variables);
    // A script that is followed may read any variable.
    const auto exports = signs ? variables.settings_digest() : variables.exports_digest();
    auto key =
        fmt::format("{} {} {} {} {}\n{}\n{}\n", fmt::ptr(launch.job.get()), command.in_background,
                    launch.sources_unread_file, exports, variables.unfollowed, fmt::join(launch.modules.names(), " "),
                    signs.value_or(std::to_string(variables.files_digest())));
    // A better line edits typed words, so it also matters which of those each word comes from.
    const auto deciding = command.words.size() - (signs ? program.size() - 1 : 0);
    bool is_before_command = true;
    for (std::size_t at = 0; at < deciding; ++at) {
        const auto& word = command.words[at];
        is_before_command = is_before_command && is_assignment(word);
        const auto name = word.text.substr(0, word.text.find('='));
        const bool is_programs_own = signs && is_before_command && !may_be_setting(name);
        const auto text = is_programs_own ? name : word.value();
        key += fmt::format("{} {} {}\n", command.typed_words[at], text.size(), text);
    }
    return key;
}

}  // namespace tilebind
