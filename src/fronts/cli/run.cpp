#include <unistd.h>

#include <cerrno>

#include "apply/binding.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "gather/assign.hpp"
#include "options/run_line.hpp"
#include "plan/variables.hpp"
#include "show/json.hpp"
#include "show/tables.hpp"

namespace tilebind::cli {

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
    say(fmt::format("cannot run {}: {}; check its path and permissions", shown(program[0]), system_message(cause)));
    return cause == ENOENT ? 127 : 126;
}

Outcome run_command(const Invocation& invocation) {
    const bool dry = invocation.has("dry-run");
    require_program(invocation);
    const auto request = invocation.request();
    const auto job = observe_job(invocation.environment, invocation.rank_override(), Moment::before_exec);
    const auto node = invocation.node();
    const auto say_that_it_waits = [is_said = !request.verbose]() mutable {
        if (!std::exchange(is_said, true)) say("no part is free, so this task waits for one");
    };
    auto observation = observe(invocation.environment, job, with_sources(invocation.settings()));
    observe_program(invocation.operands, observation);
    const auto assignment =
        assign(node, std::move(observation), {.dry_run = dry, .while_waiting = say_that_it_waits, .starts_mps = true});
    const auto say_all = [&](const std::vector<std::string>& notes) {
        if (!invocation.settings().quiet()) std::ranges::for_each(notes, say);
    };
    say_all(assignment.notes);
    if (dry)
        return {invocation.has("json") ? share_json(node, assignment.share) : plan_table(node, {assignment.share})};

    const auto binding = resolve(assignment, program_name(invocation.operands));
    say_all(apply_binding(assignment, binding, Reach::calling_thread));
    if (request.verbose) say(describe(assignment));
    return {"", replace_process(invocation, binding)};
}

}  // namespace tilebind::cli
