#include "launchers/launch.hpp"

#include "base/text.hpp"
#include "launchers/launchers.hpp"

namespace tilebind {
namespace {

bool has_launch_id(const Launch& launch) {
    const auto ids = launch.launcher->launch.id;
    return !std::empty(ids) && std::ranges::all_of(ids, [&](std::string_view id) { return launch.variables.has(id); });
}

}  // namespace

bool Starter::mentions(Names texts) const {
    return std::ranges::any_of(texts, [&](std::string_view text) { return has_text(arguments, text); });
}

std::optional<Process> Launch::naming_process() const {
    // A process that is not known for the launcher's own may be a wrapper of this rank alone.
    if (launcher == nullptr || !starter || (!starter->is_launcher && has_launch_id(*this))) return std::nullopt;
    return starter->process;
}

std::string Launch::name() const {
    const auto process = naming_process();
    if (launcher == nullptr || (!process && !has_launch_id(*this))) return "";
    std::string text(launcher->name);
    if (process) text += fmt::format(" {}.{}", process->pid, process->started);
    for (const auto list : {launcher->launch.id, launcher->launch.details})
        for (const auto variable : list) text += fmt::format(" {}", variables.get(variable).value_or(""));
    return text + fmt::format(" {}", variables.get(launcher->rank.local_size).value_or(""));
}

bool Launch::starts_together() const { return launcher == nullptr || launcher->launch.starts_together; }

}  // namespace tilebind
