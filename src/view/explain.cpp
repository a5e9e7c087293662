#include "tilebind/explain.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

struct Situation {
    const Node& node;
    const Environment& environment;
    const View& view;
};

std::string hides(const Situation& at, std::string_view name) {
    std::vector<DeviceId> hidden;
    for (const auto& entry : at.view.hidden)
        if (entry.by == name) hidden.push_back(entry.id);
    if (hidden.empty()) return "hides nothing";
    const auto left = visible_leaves(at.view);
    return fmt::format("hides {}; the program is left with {}", joined_names(hidden, ", "),
                       left.empty() ? "nothing" : joined_names(left, ", "));
}

std::string hierarchy_effect(const Situation& at) {
    constexpr std::array meanings{"each tile is a device, and cards do not show",
                                  "each card is a device, with its tiles as sub-devices",
                                  "each tile is a device, and each card a composite device"};
    return fmt::format("{} applies: {}", name_of(*at.view.hierarchy),
                       meanings.at(static_cast<std::size_t>(*at.view.hierarchy)));
}

std::string ze_mask_effect(const Situation& at) {
    return fmt::format("counts {} ({}{}) and {}", at.view.hierarchy == Hierarchy::composite ? "cards" : "tiles",
                       name_of(*at.view.hierarchy), chosen_hierarchy(at.environment) ? "" : ", the default here",
                       hides(at, variable::ze_mask));
}

std::string ze_order_effect(const Situation& at) {
    std::vector<DeviceId> cards;
    for (const int card : level_zero_cards(at.node, at.environment)) cards.push_back({card});
    return "Level Zero counts the cards as " + joined_names(cards, ", ");
}

std::string slices_effect(const Situation& at) {
    std::vector<std::string> divided;
    for (const auto& [card, count] : slices_by_card(at.view))
        divided.push_back(fmt::format("{} into {}", DeviceId{card}.name(), count));
    if (divided.empty()) return "divides no visible Max-series card";
    return fmt::format("divides each tile of {} compute slices", fmt::join(divided, ", "));
}

std::string effect_of(const Situation& at, std::string_view name) {
    const bool intel = at.view.hierarchy.has_value();
    const bool nvidia = !cuda_cards(at.node).empty();
    const bool amd = !rocm_devices(at.node).empty();
    if (at.view.failure && at.view.failure->variable == name) return "keeps the runtime from starting";
    if (name == variable::hierarchy && intel) return hierarchy_effect(at);
    if (name == variable::ze_mask && intel) return ze_mask_effect(at);
    if (name == variable::ze_pci_order && intel) return ze_order_effect(at);
    if (name == variable::slices && intel) return slices_effect(at);
    if (name == variable::selector) return "for SYCL programs, counts what the masks left and " + hides(at, name);
    if (name == variable::preload_filter) return "says whether SYCL's loader may drop whole backends by the selector";
    if (name == variable::cuda_order && nvidia)
        return at.view.order_known ? "CUDA counts the cards in bus order" : "CUDA counts the cards fastest first";
    if (name == variable::cuda_mask && nvidia) return hides(at, name);
    if (name == variable::cuda_mask && amd)
        return "is read by HIP when HIP_VISIBLE_DEVICES is not set, and " + hides(at, name);
    if (name == variable::rocr_mask && amd) return hides(at, name);
    if (name == variable::hip_mask && amd) return "counts what ROCR_VISIBLE_DEVICES left and " + hides(at, name);
    return "has no effect: this node has no open GPU of that vendor";
}

}  // namespace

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
