#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace tilebind::cli {
namespace {

/// Takes the command's name out of `words`. Null if they ask for help or the version, which `invocation` then holds.
const Command* take_command(const std::vector<Command>& known, std::vector<std::string>& words,
                            Invocation& invocation) {
    auto name = words.begin();
    if (!words.empty() && words[0].starts_with('-')) {
        auto before = parse_up_to_command({known.begin(), known.end()}, words);
        invocation.help = std::move(before.help);
        if (invocation.help) return nullptr;
        name = words.end() - count_of(before.operands);
    }
    if (name == words.end()) refuse("no command was given; `tilebind --help` lists them");
    const auto* command = first_where(known, [&](const Command& one) { return one.name == lower(*name); });
    if (command == nullptr) refuse("{} is no command; `tilebind --help` lists them", shown(*name));
    words.erase(name);
    return command;
}

int execute(int argc, char** argv) {
    Invocation invocation;
    // The kernel put these after the arguments. Libraries' constructors have added to `environ` since.
    invocation.inherited_variables = argv + argc + 1;
    invocation.environment = Environment(invocation.inherited_variables);
    // hwloc opens every plugin it finds, and the GPU ones pull in vendor libraries.
    setenv("HWLOC_PLUGINS_BLACKLIST",
           "hwloc_levelzero,hwloc_cuda,hwloc_nvml,hwloc_rsmi,hwloc_opencl,hwloc_gl,hwloc_pci", 1);

    bool is_run = false;
    try {
        const auto known = commands();
        std::vector<std::string> words(argv + 1, argv + argc);
        is_run = !words.empty() && words[0] == "flux-task";
        if (is_run) return flux_task(invocation, {words.begin() + 1, words.end()});
        is_run = !words.empty() && words[0] == "torch-worker";
        if (is_run) words = run_words_for_torch(std::span(words).subspan(1));
        const auto* command = take_command(known, words, invocation);
        if (command != nullptr) {
            is_run = command->name == "run";
            if (command->sift != nullptr) invocation.launcher_flags = command->sift(words);
            static_cast<Arguments&>(invocation) = parse_arguments(*command, words);
        }
        const auto outcome = invocation.help ? Outcome{*invocation.help} : command->execute(invocation);
        if (!write_all(STDOUT_FILENO, outcome.output))
            fail(ErrorKind::failed, "cannot write the output: {}", system_message(errno));
        for (const auto& note : outcome.notes) say(note);
        return outcome.status;
    } catch (const Error& error) {
        say(invocation.read_settings ? invocation.read_settings->with_sources(error.what()) : error.what());
        return is_run ? exit_run_failed : error.kind() == ErrorKind::bad_input ? exit_bad_input : exit_no;
    } catch (const std::bad_alloc&) {
        say("out of memory; give a smaller input");
        return is_run ? exit_run_failed : exit_bad_input;
    }
}

}  // namespace
}  // namespace tilebind::cli

int main(int argc, char** argv) try { return tilebind::cli::execute(argc, argv); } catch (const std::exception& error) {
    tilebind::cli::say(std::string("internal error, please report it: ") + error.what());
    return tilebind::cli::exit_run_failed;
}
