#include "decide/mps.hpp"

#include "base/text.hpp"
#include "plan/variables.hpp"
#include "view/mps.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

constexpr int most_clients = 48;  // On one GPU, from Volta on. Newer drivers take some more.

}  // namespace

std::optional<MpsService> needed_mps(const RankState& state, const Planned& planned) {
    const auto& node = state.node;
    if (!planned.request.mps) return std::nullopt;
    auto used = planned.used;
    std::erase_if(used, [&](DeviceId device) { return node.card(device).vendor != Vendor::nvidia; });
    auto devices = used;
    sort_unique(devices);
    for (const auto device : devices)
        if (const auto clients = std::ranges::count(used, device); clients > most_clients)
            refuse("{} would have {} ranks, and MPS takes {} clients on a GPU; start at most {} ranks on a node",
                   device.name(), clients, most_clients, most_clients * devices.size());
    const auto seen = cuda_view(node, state.environment.with(planned.share.env));
    if (devices.size() == used.size() || state.observation.mps || seen.empty()) return std::nullopt;
    append(devices, seen);
    sort_unique(devices);
    return MpsService{{{variable::cuda_mask, cuda_list(node, devices, !planned.request.portable)},
                       {variable::cuda_order, "PCI_BUS_ID"}},
                      node.allowed_cpus};
}

void mask_for_mps(const RankState& state, const std::optional<MpsService>& service, const Request& request,
                  Share& share) {
    const auto& node = state.node;
    const auto offered = service ? cuda_view(node, Environment().with(service->variables))
                                 : offered_devices(node, state.observation.mps);
    if (!service && (!state.observation.mps || !sets(share.env, variable::cuda_mask))) return;
    const auto seen = cuda_view(node, state.environment.with(share.env));
    const auto mask = cuda_list(node, seen, !request.portable && request.masks != Masks::numbers,
                                offered.value_or(std::vector<DeviceId>{}));
    std::erase_if(share.env, [](const auto& entry) { return entry.first == variable::cuda_mask; });
    share.env.emplace(share.env.begin(), variable::cuda_mask, mask);
}

}  // namespace tilebind
