#include "decide/mps.hpp"

#include "base/text.hpp"
#include "plan/visibility.hpp"
#include "view/mps.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

constexpr int most_clients = 48;  // On one GPU, from Volta on. Newer drivers take some more.

}  // namespace

std::optional<MpsService> needed_mps(const Situation& situation, const JobPlacement& placement,
                                     const Recipient& recipient) {
    const auto& node = situation.node;
    const auto& layout = placement.layout;
    if (!placement.request.mps) return std::nullopt;
    auto used =
        concatenated(layout.slots, [&](const RankSlot& slot) { return layout.device_sets[slot.device_set].devices; });
    std::erase_if(used, [&](DeviceId device) { return node.card(device).vendor != Vendor::nvidia; });
    auto devices = used;
    sort_unique(devices);
    for (const auto device : devices)
        if (const auto clients = std::ranges::count(used, device); clients > most_clients)
            refuse("{} would have {} ranks, and MPS takes {} clients on a GPU; start at most {} ranks on a node",
                   device.name(), clients, most_clients, most_clients * devices.size());
    if (devices.size() == used.size() || situation.observation.mps) return std::nullopt;
    Notes ignored;
    const auto masks = device_variables(placement, situation.environment, situation.inherited, recipient, ignored);
    // A program has one daemon for all its GPUs, and the rank that starts it may be unable to open any other.
    auto seen = cuda_view(node, situation.environment.with(masks[recipient.slot.value_or(0)]));
    sort_unique(seen);
    const auto is_shared = [&](DeviceId device) { return std::ranges::count(used, device) > 1; };
    if (std::ranges::none_of(seen, is_shared)) return std::nullopt;
    return MpsService{{{variable::cuda_mask, cuda_list(node, seen, !placement.request.portable)},
                       {variable::cuda_order, "PCI_BUS_ID"}},
                      node.allowed_cpus,
                      seen};
}

MpsClient client_of(const Node& node, const MpsService& service) {
    return {.offered = cuda_view(node, Environment().with(service.variables)), .needs_mask = true};
}

}  // namespace tilebind
