#include <unistd.h>

#include <cerrno>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "launch/assign.hpp"
#include "launch/binding.hpp"
#include "show/json.hpp"
#include "show/tables.hpp"

namespace tilebind::cli {
namespace {

/// Returns only if the program cannot run.
int replace_process(const Invocation& invocation, const Binding& binding) {
    std::vector<std::string> assignments;
    for (const auto& [name, value] : binding.set) assignments.push_back(fmt::format("{}={}", name, value));
    std::vector<char*> variables;
    for (char** entry = invocation.inherited_variables; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const auto name = text.substr(0, text.find('='));
        if (!sets(binding.set, name) && !holds(binding.unset, name)) variables.push_back(*entry);
    }
    for (auto& assignment : assignments) variables.push_back(assignment.data());
    variables.push_back(nullptr);

    execvpe(invocation.program[0], invocation.program, variables.data());
    const int cause = errno;
    say(fmt::format("cannot run {}: {}; check its path and permissions", shown(invocation.program[0]),
                    system_message(cause)));
    return cause == ENOENT ? 127 : 126;
}

/// "--cpus 0, 1 -- ./app" and "--smt true -- ./app" leave a stray word that would be taken for the program.
void require_no_stray_word(char** program) {
    if (program[-1] == std::string_view("--") || *program == nullptr) return;
    for (char** word = program; *word != nullptr; ++word)
        if (*word == std::string_view("--"))
            refuse("{} stands before -- and is no option; quote a value that has spaces, and put the program after --",
                   shown(*program));
}

/// For `python -m MODULE`, the module.
std::string_view name_of_program(char** program) {
    const bool is_module = program[1] != nullptr && program[1] == std::string_view("-m") && program[2] != nullptr;
    return program[is_module && std::string_view(program[0]).find("python") != std::string_view::npos ? 2 : 0];
}

}  // namespace

std::vector<Option> run_options() {
    return {{"rank", "R", "This rank's number on the node (default: from the launcher)"},
            {"ranks", "N", "The number of ranks on this node (default: from the launcher)", 'n'},
            {"dry-run", "", "Print this rank's share and launch nothing"},
            {"quiet", "", "Print no notes", 'q'}};
}

Outcome run_command(const Invocation& invocation) {
    const bool dry = invocation.has("dry-run");
    require_no_stray_word(invocation.program);
    if (!dry && *invocation.program == nullptr)
        refuse("no program was given; write `tilebind run [OPTION...] -- PROGRAM`");
    const auto request = invocation.request();
    const auto job = this_job(invocation.environment, invocation.rank_override());
    const auto node = invocation.node();
    const auto assignment = assign(node, invocation.environment, request, job, {.dry_run = dry});
    if (!invocation.settings().quiet())
        for (const auto& note : assignment.notes) say(note);
    if (dry)
        return {invocation.has("json") ? share_json(node, assignment.share) : plan_table(node, {assignment.share})};

    const auto binding = resolve(assignment, name_of_program(invocation.program));
    apply_binding(assignment, binding, Reach::calling_thread);
    if (request.verbose) say(describe(assignment));
    return {"", replace_process(invocation, binding)};
}

}  // namespace tilebind::cli
