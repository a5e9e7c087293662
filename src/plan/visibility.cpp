#include "plan/visibility.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "tilebind/filter.hpp"
#include "view/mask_writer.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// Whether two tiles of one card are shown, for a card that `used` touches.
bool shows_sibling_tiles(const Node& node, std::vector<DeviceId> shown_leaves, const std::vector<DeviceId>& used) {
    sort_unique(shown_leaves);
    return std::adjacent_find(shown_leaves.begin(), shown_leaves.end(), [&](DeviceId a, DeviceId b) {
               return a.card == b.card && node.card(a).vendor == Vendor::intel && (holds(used, a) || holds(used, b));
           }) != shown_leaves.end();
}

/// Each device's number in its own runtime, as cudaSetDevice or a SYCL platform counts.
std::string indices_in(const View& seen, const Bundle& bundle) {
    std::vector<int> indices;
    for (const auto device : bundle.devices) {
        const auto* root = find_device(seen, device.without_slice());
        if (root == nullptr || root->position < 0)
            refuse("{} cannot be shown as a device of its own beside the rest of its card; use --see own",
                   device.name());
        indices.push_back(position_in_devices(seen, *root, mask_of(root->backend)));
    }
    return fmt::format("{}", fmt::join(indices, ","));
}

}  // namespace

std::vector<Variables> device_variables(const Node& node, const Environment& environment, const View& inherited,
                                        const Request& request, const Layout& layout, Notes& notes) {
    const auto& bundles = layout.bundles;
    if (!layout.groups.front().has_gpus()) return std::vector<Variables>(bundles.size());
    std::vector<int> used;
    for (const auto& seat : layout.seats) used.push_back(seat.bundle);
    sort_unique(used);
    std::vector<DeviceId> job;
    for (const int bundle : used) job.insert(job.end(), bundles[bundle].leaves.begin(), bundles[bundle].leaves.end());
    sort_unique(job);
    const auto common = request.see == See::all ? granted_leaves(inherited) : job;

    const bool per_card = request.per == Per::card;
    const auto own_siblings = [&](int i) {
        return bundles[i].leaves.size() > 1 && shows_sibling_tiles(node, bundles[i].leaves, job);
    };
    const bool siblings = request.see == See::own || per_card ? std::any_of(used.begin(), used.end(), own_siblings)
                                                              : shows_sibling_tiles(node, common, job);
    using Roots = MaskWriter::Roots;
    const auto chosen = chosen_hierarchy(environment);
    const auto preferred =
        request.hierarchy.value_or(chosen.value_or(per_card ? Hierarchy::composite : Hierarchy::flat));
    MaskWriter writer(node, environment, inherited,
                      !siblings  ? Roots::any
                      : per_card ? Roots::cards
                                 : Roots::tiles,
                      preferred);
    if (request.portable) writer.avoid_uuids();
    if (request.per == Per::slice) writer.set_slices(layout.groups.front().slices);
    if (chosen == preferred && chosen != writer.hierarchy())
        notes.push_back(fmt::format("{} cannot show {} as one device each, so the ranks get {}", name_of(*chosen),
                                    per_card ? "cards" : "sibling tiles", name_of(writer.hierarchy())));

    Variables common_variables;
    View common_view;
    if (request.see != See::own) {
        writer.write(common, common_variables, request.see == See::job);
        common_view = view(node, environment.with(common_variables));
    }
    // Tells an audit that the node's other devices are idle on purpose.
    const auto job_names = job.size() < node.leaves().size() ? joined_names(job) : "";
    std::vector<Variables> variables(bundles.size());
    for (const int index : used) {
        const auto& bundle = bundles[index];
        auto& own = variables[index] = common_variables;
        if (request.see == See::own) writer.write(bundle.leaves, own);
        auto indices = request.see != See::own      ? indices_in(common_view, bundle)
                       : bundle.devices.size() == 1 ? "0"
                                                    : indices_in(view(node, environment.with(own)), bundle);
        own.emplace_back(variable::assigned_devices, joined_names(bundle.devices));
        own.emplace_back(variable::assigned_indices, std::move(indices));
        if (!job_names.empty()) own.emplace_back(variable::job_devices, job_names);
    }
    return variables;
}

}  // namespace tilebind
