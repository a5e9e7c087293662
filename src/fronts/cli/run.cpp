#include <unistd.h>

#include <cerrno>

#include "apply/binding.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "gather/assign.hpp"
#include "options/installation.hpp"
#include "options/run_line.hpp"
#include "plan/variables.hpp"
#include "programs/torch_worker.hpp"
#include "show/json.hpp"
#include "show/tables.hpp"

namespace tilebind::cli {
namespace {

/// PALS starts a copy of the command, which lacks the site's defaults unless it finds its original.
std::vector<std::string> notes_on_copy(const Environment& environment, const Rank& rank) {
    const auto spool = environment.get("PALS_SPOOL_DIR").value_or("");
    if (spool.empty() || rank.world != 0 || environment.has("TILEBIND_CONFIG")) return {};
    if (!installation_prefix().value_or("").starts_with(spool)) return {};
    return {
        "PALS has started a copy of tilebind, which finds no site's defaults; put tilebind's folder on the PATH, or "
        "give mpiexec --no-transfer"};
}

}  // namespace

int replace_process(const Invocation& invocation, const Binding& binding) {
    auto assignments = assignments_of(binding.set);
    std::vector<char*> variables;
    for (char** entry = invocation.inherited_variables; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const auto name = text.substr(0, text.find('='));
        if (!sets(binding.set, name) && !holds(binding.unset, name)) variables.push_back(*entry);
    }
    append(variables, pointers_to(assignments));

    auto program = invocation.operands;
    execvpe(program[0].c_str(), pointers_to(program).data(), variables.data());
    const int cause = errno;
    // srun and mpirun also look in the working folder, so `srun app` must still start with tilebind in between.
    if (cause == ENOENT && !holds(program[0], '/'))
        execve(program[0].c_str(), pointers_to(program).data(), variables.data());
    say(fmt::format("cannot run {}: {}; check its path and permissions", shown(program[0]), system_message(cause)));
    return cause == ENOENT ? 127 : 126;
}

Outcome run_command(const Invocation& invocation) {
    const bool dry = invocation.has("dry-run");
    require_program(invocation);
    const auto request = invocation.request();
    const auto given = invocation.rank_override();
    const auto node = invocation.node();
    bool has_said_that_it_waits = false;
    const auto say_that_it_waits = [&] {
        if (request.verbose && !has_said_that_it_waits) say("no part is free, so this task waits for one");
        has_said_that_it_waits = true;
    };
    const auto assignment = assign(node, {.environment = invocation.environment,
                                          .asked = options_of(invocation.settings()),
                                          .purpose = dry ? Purpose::dry_run : Purpose::execute,
                                          .given = given,
                                          .program = invocation.operands,
                                          .is_torch_script = invocation.has(torch_script_switch),
                                          .while_waiting = say_that_it_waits});
    const auto say_all = [&](const std::vector<std::string>& notes) {
        if (!invocation.settings().quiet()) std::ranges::for_each(notes, say);
    };
    say_all(assignment.notes);
    say_all(notes_on_copy(invocation.environment, assignment.rank));
    if (dry)
        return {invocation.has("json") ? share_json(node, assignment.share) : plan_table(node, {assignment.share})};

    const auto binding = resolve(assignment);
    say_all(apply_binding(assignment, binding, Reach::calling_thread));
    if (request.verbose) say(describe(assignment));
    return {"", replace_process(invocation, binding)};
}

std::vector<std::string> run_words_for_torch(std::span<const std::string> words) {
    const auto divider = std::ranges::find(words, "--");
    if (divider == words.end()) refuse("torch-worker is for the Python package alone; use `python -m tilebind.torch`");
    auto line = torch_worker_line({divider + 1, words.end()});
    const auto& script = line.script;
    const bool has_script = !script.empty() && (script[0] == "-m" || exists(script[0]));
    if (!has_script && !holds(line.options, "--dry-run"))
        refuse(
            "{}; write `-m tilebind.torch [--OPTION=VALUE...] SCRIPT [ARGUMENT...]`, with = between an option and its "
            "value",
            script.empty() ? "no script was given" : "there is no script " + shown(script[0]));
    std::vector<std::string> run{"run"};
    append(run, line.options);
    run.emplace_back("--");
    run.insert(run.end(), words.begin(), divider);
    append(run, script);
    return run;
}

}  // namespace tilebind::cli
