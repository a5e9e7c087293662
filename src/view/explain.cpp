#include "tilebind/explain.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "view/runtimes.hpp"
#include "view/vendors.hpp"

namespace tilebind {
namespace {

std::string effect_of(const Situation& at, std::string_view name) {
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

}  // namespace

std::string Situation::hides(std::string_view variable) const {
    std::vector<DeviceId> hidden;
    for (const auto& entry : view.hidden)
        if (entry.by == variable) hidden.push_back(entry.id);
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
            if (std::any_of(seen.hidden.begin(), seen.hidden.end(),
                            [&](const Hidden& one) { return one.by == effect.variable; }))
                result.findings.push_back(trap("no_device", effect.variable.c_str(), effect.value,
                                               "leaves the program no GPU",
                                               "unset it, or name a device that this node has"));
    return result;
}

}  // namespace tilebind
