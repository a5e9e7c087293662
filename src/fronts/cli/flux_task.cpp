// What the Flux plugin puts before a task's program.
#include "audit/advice.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "decide/observation.hpp"
#include "plugin/plugin.hpp"

namespace tilebind::cli {

int flux_task(Invocation invocation, const std::vector<std::string>& words) {
    if (words.size() < 5) refuse("flux-task is for the Flux plugin alone; use `tilebind run`");
    const auto& [line, typed, mode, options] = std::tie(words[0], words[1], words[2], words[3]);
    invocation.operands.assign(words.begin() + 4, words.end());
    const auto outcome = serve_task({&flux_scheduler,
                                     advice_for,
                                     {mode, options},
                                     typed.empty() ? std::nullopt : std::optional(typed),
                                     line == "plain"   ? LineKind::plain
                                     : line == "bound" ? LineKind::bound
                                                       : LineKind::interactive,
                                     invocation.operands,
                                     invocation.environment});
    std::ranges::for_each(outcome.lines, say);
    auto binding = outcome.assignment ? resolve(*outcome.assignment) : Binding{};
    binding.unset.insert(binding.unset.end(), launcher_answer::all.begin(), launcher_answer::all.end());
    return replace_process(invocation, binding);
}

}  // namespace tilebind::cli
