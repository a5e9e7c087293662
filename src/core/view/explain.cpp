#include "tilebind/explain.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "view/nic_effects.hpp"
#include "view/runtimes.hpp"
#include "view/vendors.hpp"

namespace tilebind {
namespace {

std::string effect_of(const ExplainedView& at, std::string_view name) {
    if (at.view.failure && at.view.failure->variable == name) return "keeps the runtime from starting";
    if (name == variable::selector) return "for SYCL programs, counts what the masks left and " + at.hides(name);
    if (name == variable::preload_filter) return "says whether SYCL's loader may drop whole backends by the selector";
    for (const auto& facts : vendor_facts) {
        const auto& runtime = runtime_of(facts.vendor);
        if (runtime.counted(at.node, at.environment).empty()) continue;
        if (auto effect = runtime.effect(at, name)) return std::move(*effect);
    }
    return "has no effect: this node has no open GPU of that vendor";
}

/// CUDA drops what it cannot show together, and says nothing.
void explain_mig(const Environment& environment, const View& seen, Explanation& result) {
    const auto dropped = hidden_by(seen, one_mig_instance);
    if (dropped.empty() || !seen.unresolved.empty()) return;
    result.findings.push_back({"mig_limit",
                               fmt::format("CUDA shows a process one MIG instance, or from driver R570 one of each GPU "
                                           "instance, so the program gets {} and not {}",
                                           joined_names(visible_leaves(seen), ", "), joined_names(dropped, ", ")),
                               "start a process for each instance, with `tilebind run`; NCCL and transfers between "
                               "GPUs do not work across instances",
                               environment.has(variable::cuda_mask) ? variable::cuda_mask : ""});
}

}  // namespace

std::string ExplainedView::hides(std::string_view variable) const {
    const auto hidden = hidden_by(view, variable);
    if (hidden.empty()) return "hides nothing";
    const auto left = visible_leaves(view);
    return fmt::format("hides {}; the program is left with {}", joined_names(hidden, ", "),
                       left.empty() ? "nothing" : joined_names(left, ", "));
}

Explanation explain(const Node& node, const Environment& environment) {
    const auto seen = view(node, environment);
    Explanation result{{}, seen.findings};
    for (const char* name : variable::read_by_runtimes)
        if (const auto value = environment.get(name))
            result.variables.push_back({name, std::string(*value), effect_of({node, environment, seen}, name)});

    if (environment.has("SYCL_DEVICE_ALLOWLIST"))
        result.findings.push_back(
            trap("not_predicted", "SYCL_DEVICE_ALLOWLIST", *environment.get("SYCL_DEVICE_ALLOWLIST"),
                 "may hide further devices by name and driver version, which a node does not record",
                 "unset it, or ask the runtime with `tilebind ls --live`"));
    if (seen.devices.empty() && seen.findings.empty())
        for (const auto& effect : result.variables)
            if (holds(seen.hidden, effect.variable, &Hidden::by))
                result.findings.push_back(trap("no_device", effect.variable.c_str(), effect.value,
                                               "leaves the program no GPU",
                                               "unset it, or name a device that this node has"));
    explain_mig(environment, seen, result);
    explain_nics(node, environment, visible_leaves(seen), result);
    return result;
}

}  // namespace tilebind
