#include "plan/network.hpp"

#include <limits>
#include <map>

#include "base/text.hpp"
#include "plan/cores.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

std::vector<int> best_nics(const Node& node) {
    std::vector<int> best;
    for (int index = 0; index < count_of(node.nics); ++index) {
        const auto& nic = node.nics[index];
        if (!nic.up || (!best.empty() && nic.fabric < node.nics[best[0]].fabric)) continue;
        if (!best.empty() && nic.fabric > node.nics[best[0]].fabric) best.clear();
        best.push_back(index);
    }
    return best;
}

std::vector<int> nearest_of(const Node& node, const std::vector<int>& nics, const CpuSet& local) {
    std::vector<int> nearest;
    std::copy_if(nics.begin(), nics.end(), std::back_inserter(nearest),
                 [&](int nic) { return node.nics[nic].cpus.intersects(local); });
    if (!nearest.empty()) return nearest;
    int least = std::numeric_limits<int>::max();
    for (const int nic : nics) {
        const int distance = node.distance(local, node.nics[nic].cpus);
        if (distance < least) nearest.clear();
        least = std::min(least, distance);
        if (distance == least) nearest.push_back(nic);
    }
    return nearest;
}

/// Cray MPICH takes one table for the node: "NIC:local ranks;...".
std::string cray_mapping(const Node& node, const std::vector<int>& nics) {
    std::map<int, Bitmap> ranks;
    for (int rank = 0; rank < count_of(nics); ++rank) ranks[nics[rank]].insert(rank);
    std::string mapping;
    for (const auto& [nic, users] : ranks) {
        const auto& device = node.nics[nic].device;
        mapping += fmt::format("{}{}:{}", mapping.empty() ? "" : ";",
                               device.substr(device.find_last_not_of("0123456789") + 1), users.list());
    }
    return mapping;
}

std::vector<int> nearest_nics(const Node& node, const std::vector<CoreClaim>& claims, int ranks, int earlier_jobs) {
    const auto nics = best_nics(node);
    if (nics.empty()) return {};
    std::map<std::vector<int>, std::vector<int>> users;
    for (const auto& claim : claims) {
        auto& group = users[nearest_of(node, nics, claim.local)];
        group.insert(group.end(), claim.ranks.begin(), claim.ranks.end());
    }
    std::vector<int> assigned(ranks);
    std::vector<int> load(node.nics.size());
    // Ranks with less choice go first. Blocks in bus order pair each GPU with the NIC on its own switch.
    std::vector<std::pair<std::vector<int>, std::vector<int>>> groups(users.begin(), users.end());
    std::stable_sort(groups.begin(), groups.end(),
                     [](const auto& a, const auto& b) { return a.first.size() < b.first.size(); });
    for (auto& [choices, group] : groups) {
        std::vector<int> picked;
        for (std::size_t i = 0; i < group.size(); ++i) {
            const auto in_turn = choices[(i * choices.size() / group.size() + earlier_jobs) % choices.size()];
            const auto lightest =
                *std::min_element(choices.begin(), choices.end(), [&](int a, int b) { return load[a] < load[b]; });
            picked.push_back(load[in_turn] == load[lightest] ? in_turn : lightest);
            ++load[picked.back()];
        }
        std::sort(picked.begin(), picked.end());
        std::sort(group.begin(), group.end());
        for (std::size_t i = 0; i < group.size(); ++i) assigned[group[i]] = picked[i];
    }
    return assigned;
}

void export_nics(const Node& node, const Environment& environment, const std::vector<int>& nics,
                 std::vector<Share>& shares) {
    if (nics.empty()) return;
    const auto fabric = node.nics[nics[0]].fabric;
    const bool slingshot = fabric == Fabric::slingshot;
    const bool verbs = fabric == Fabric::infiniband || fabric == Fabric::roce;
    // A choice that the user made stands.
    const bool cray = slingshot && !environment.has("MPICH_OFI_NIC_POLICY") &&
                      !environment.has("MPICH_OFI_NIC_MAPPING") && !environment.has("MPICH_OFI_NUM_NICS") &&
                      !environment.has("FI_CXI_DEVICE_NAME");
    // Cray MPICH counts the NICs that libfabric shows it, so under it libfabric must show them all.
    const bool cxi = cray && !environment.has("CRAY_MPICH_VERSION") && !environment.has("CRAY_MPICH_DIR");
    const bool ucx = verbs && !environment.has("UCX_NET_DEVICES");
    const bool libfabric = verbs && !environment.has("FI_VERBS_DEVICE_NAME") && !environment.has("FI_VERBS_IFACE");
    const auto mapping = cray ? cray_mapping(node, nics) : "";
    for (std::size_t i = 0; i < shares.size(); ++i) {
        auto& share = shares[i];
        const auto& nic = node.nics[nics[i]];
        share.nic = nic.name;
        share.nics = {nic.name};
        share.env.emplace_back(variable::assigned_nic, nic.name);
        const auto first_default = share.env.size();
        if (cxi) share.env.emplace_back("FI_CXI_DEVICE_NAME", nic.device);
        if (cray) share.env.emplace_back("MPICH_OFI_NIC_POLICY", "USER");
        if (cray) share.env.emplace_back("MPICH_OFI_NIC_MAPPING", mapping);
        if (ucx) share.env.emplace_back("UCX_NET_DEVICES", fmt::format("{}:{}", nic.device, nic.port));
        if (libfabric) share.env.emplace_back("FI_VERBS_DEVICE_NAME", nic.device);
        for (auto at = first_default; at < share.env.size(); ++at) share.defaults.push_back(share.env[at].first);
    }
}

}  // namespace

void give_nics(const Node& node, const Environment& environment, const Request& request, std::vector<Share>& shares,
               std::vector<std::string>& /*notes*/) {
    if (!request.nic) return;
    std::vector<CoreClaim> claims;
    for (int i = 0; i < count_of(shares); ++i) {
        auto local = shares[i].devices.empty() ? shares[i].cpus : CpuSet{};
        for (const auto device : shares[i].devices) local |= node.card(device).cpus;
        if (claims.empty() || claims.back().local != local) claims.push_back({local, {}});
        claims.back().ranks.push_back(i);
    }
    export_nics(node, environment, nearest_nics(node, claims, count_of(shares), request.part), shares);
}

}  // namespace tilebind
