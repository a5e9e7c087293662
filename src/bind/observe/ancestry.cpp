#include "observe/ancestry.hpp"

#include "base/text.hpp"
#include "launchers/rank.hpp"

namespace tilebind {
namespace {

/// A daemon further than this above the last process with a rank's variables started a session or a script, not the
/// rank.
constexpr int most_wrappers = 4;

bool is_daemon_of(const Launcher& launcher, const Process& process) {
    return is_among(process.name, launcher.processes.daemons);
}

bool may_be_process_of(const Launcher& launcher, const Process& process) {
    return std::ranges::any_of(launcher.processes.prefixes,
                               [&](std::string_view start) { return process.name.starts_with(start); });
}

bool starts_no_rank(const Launcher& launcher, const Process& daemon) {
    if (std::empty(launcher.processes.script_titles)) return false;
    const auto title = arguments_of(daemon.pid);
    return std::ranges::any_of(launcher.processes.script_titles,
                               [&](std::string_view end) { return has_text(title, end); });
}

const Launcher* first_of(const std::vector<const Launcher*>& some, auto test) {
    const auto found = std::ranges::find_if(some, [&](const Launcher* launcher) { return test(*launcher); });
    return found != some.end() ? *found : nullptr;
}

/// The nearest daemon started the process, whatever variables there are.
Launch under_daemon(const Launcher& owner, const Environment& environment, const Process& daemon,
                    const Process& origin) {
    Launch found{.variables = environment, .starter = Starter{daemon, true}, .origin = origin};
    const auto confirmed_owner = [&] {
        return first_of(launchers_in(found.variables), [&](const Launcher& one) { return is_daemon_of(one, daemon); });
    };
    if (starts_no_rank(owner, daemon)) {
        found.variables = {};
        return found;
    }
    if (confirmed_owner() == nullptr) found.variables = environment_of(origin.pid).value_or(Environment{});
    found.lacks_variables = confirmed_owner() == nullptr;
    found.launcher = found.lacks_variables ? &owner : confirmed_owner();
    return found;
}

}  // namespace

Launch ancestry_of(pid_t pid, const Environment& environment) {
    const auto present = launchers_in(environment);
    auto child = process_of(pid).value_or(Process{pid});
    Launch found{.variables = environment, .origin = child};
    // Only while the rank's variables are the same in each ancestor can the launcher be any distance away.
    for (int left = most_wrappers; child.parent > 0 && left > 0;
         left -= present.empty() || found.launcher != nullptr ? 1 : 0) {
        auto parent = process_of(child.parent);
        if (!parent) break;
        const auto* owner = first_where(launchers(), [&](const Launcher& one) { return is_daemon_of(one, *parent); });
        if (found.launcher == nullptr && owner != nullptr) return under_daemon(*owner, environment, *parent, child);
        if (found.launcher == nullptr && !present.empty()) {
            const auto outer = environment_of(parent->pid);
            found.launcher =
                outer ? acted_between(present, *outer, environment)
                      : first_of(present, [&](const Launcher& one) { return may_be_process_of(one, *parent); });
            found.origin = child;
            if (found.launcher != nullptr) found.starter = Starter{*parent};
        }
        // A wrapper or container runtime can lack the rank's variables and still carry its pin, so the search goes on.
        if (found.launcher != nullptr &&
            (is_daemon_of(*found.launcher, *parent) || may_be_process_of(*found.launcher, *parent))) {
            found.starter = Starter{*parent, true};
            found.origin = child;
            return found;
        }
        if (owner != nullptr) break;
        child = std::move(*parent);
    }
    if (found.launcher == nullptr && !present.empty()) found.launcher = present.front();
    return found;
}

std::optional<RunningRank> running_rank(pid_t pid, const Environment& environment) try {
    const auto launch = ancestry_of(pid, environment);
    if (launch.launcher == nullptr || launch.lacks_variables) return std::nullopt;
    // Another process's launcher is not asked, so the size may stay unknown.
    const bool is_untold =
        launch.launcher->rank.ask != nullptr && number_from(launch.variables, launch.launcher->rank.node_count) > 1;
    return RunningRank{
        rank_under(launch.launcher, launch.variables, {{}, is_untold ? std::optional(rank_per_device) : std::nullopt}),
        launch.starter ? launch.starter->process.pid : 0, launch.name()};
} catch (const Error&) {
    return std::nullopt;
}

}  // namespace tilebind
