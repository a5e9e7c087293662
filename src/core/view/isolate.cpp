// The variables for one device.
#include "base/text.hpp"
#include "node/max_series.hpp"
#include "tilebind/filter.hpp"
#include "tilebind/names.hpp"
#include "view/mask_writer.hpp"
#include "view/runtimes.hpp"

namespace tilebind {

std::vector<Name> spellings(const Node& node, const Environment& environment, DeviceId device) {
    std::vector<Name> all;
    if (device.slice >= 0 || node.access(device) != Access::open) return all;
    auto plain = environment;
    plain.unset(variable::selector);
    const auto seen = view(node, plain);
    if (backend_of(node.card(device).vendor) == Backend::level_zero)
        for (const auto hierarchy : {Hierarchy::flat, Hierarchy::composite}) {
            Variables variables;
            MaskWriter(node, plain, seen, MaskWriter::Roots::any, hierarchy).write(node.leaves(device), variables);
            all.push_back(
                {lower(name_of(hierarchy)) + "_mask", std::string(*plain.with(variables).get(variable::ze_mask))});
        }
    if (!seen.order_known) return all;
    for (const auto& root : seen.devices) {
        const auto selector = *filter_string(seen, root, true, false);
        if (root.id == device) all.push_back({"selector", selector});
        for (int index = 0; index < count_of(root.sub_devices); ++index)
            if (root.sub_devices[index].id == device)
                all.push_back({"selector", fmt::format("{}.{}", selector, index)});
    }
    return all;
}

Variables isolate(const Node& node, const Environment& environment, DeviceId device) {
    const auto leaves = filtered(node.leaves(device), [&](DeviceId leaf) { return node.access(leaf) == Access::open; });
    if (leaves.empty()) refuse("this job cannot open {}; ask the scheduler or the container for it", device.name());
    auto plain = environment;
    plain.unset(variable::selector);
    const auto inherited = view(node, plain);
    const bool whole_card = leaves.size() > 1 && facts_of(node.card(device).vendor).joins_parts;
    MaskWriter writer(node, plain, inherited, whole_card ? MaskWriter::Roots::cards : MaskWriter::Roots::any,
                      chosen_hierarchy(environment).value_or(Hierarchy::flat));
    if (device.slice >= 0 && slices_by_card(inherited)[device.card] <= device.slice)
        writer.set_slices(max_slices_per_tile);
    Variables variables;
    writer.write(leaves, variables);
    // The device need not be one that the inherited selector admits.
    if (environment.has(variable::selector))
        variables.emplace_back(variable::selector,
                               fmt::format("{}:gpu", name_of(backend_of(node.card(device).vendor))));
    return variables;
}

}  // namespace tilebind
