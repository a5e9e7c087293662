#include "place/network_choice.hpp"

#include <map>

#include "base/lists.hpp"
#include "node/locality.hpp"
#include "node/nics.hpp"

namespace tilebind {
namespace {

/// Someone who needs a port of one group: a share, or a device that stands for a rank of its own.
struct PortClaim {
    DeviceId device;
    int owner = 0;

    auto operator<=>(const PortClaim&) const = default;
};

/// Ports that are equally near to all their claimants.
struct PortGroup {
    Ports ports;
    Ports preferred;
    std::vector<PortClaim> claims;
};

class PortGroups {
  public:
    PortGroups(const Node& node, const Ports& candidates) : node_(node), candidates_(candidates) {}

    PortGroup& near(DeviceId device) {
        auto& group = by_card_[device.card];
        if (group == nullptr) group = &group_of(nearest_nics(node_, candidates_, device));
        return *group;
    }

    /// Neighbouring ranks share their NUMA nodes, and so the answer.
    PortGroup& near(const CpuSet& cpus) {
        CpuSet domain = cpus;
        for (const auto& memory : node_.memories)
            if (is_home_of(memory, cpus)) domain |= memory.cpus;
        auto& group = by_domain_[domain.words()];
        if (group == nullptr) group = &group_of(nearest_nics(node_, candidates_, domain));
        return *group;
    }

    /// Those with the least choice first. The claims are gone afterwards.
    std::vector<PortGroup> take_claimed() {
        std::vector<PortGroup> claimed;
        for (auto& [order, group] : groups_) {
            if (group.claims.empty()) continue;
            std::ranges::sort(group.claims);
            sort_unique(group.preferred);
            if (group.preferred.empty()) group.preferred = group.ports;
            claimed.push_back(std::exchange(group, {group.ports, {}, {}}));
        }
        return claimed;
    }

  private:
    PortGroup& group_of(const Ports& nearest) {
        return groups_.try_emplace({nearest.size(), nearest}, PortGroup{nearest, {}, {}}).first->second;
    }

    const Node& node_;
    const Ports& candidates_;
    std::map<std::pair<std::size_t, Ports>, PortGroup> groups_;  // Those with the fewest ports first.
    std::map<int, PortGroup*> by_card_;
    std::map<std::vector<unsigned long>, PortGroup*> by_domain_;
};

/// A port for each claim, ascending as the claims do.
Ports one_port_each(const PortGroup& group, std::vector<int>& load) {
    const auto lightest_of = [&](const Ports& ports) {
        return std::ranges::min(ports, {}, [&](int port) { return load[port]; });
    };
    Ports picked;
    for (std::size_t i = 0; i < group.claims.size(); ++i) {
        const int lightest = lightest_of(group.ports);
        int port = group.preferred[i * group.preferred.size() / group.claims.size()];
        if (load[port] > load[lightest]) port = lightest_of(group.preferred);
        if (load[port] > load[lightest]) port = lightest;
        picked.push_back(port);
        ++load[port];
    }
    std::ranges::sort(picked);
    return picked;
}

/// Adds to each owner's ports, and to each port's `load`.
void divide_ports(const std::vector<PortGroup>& groups, std::vector<int>& load, std::vector<Ports>& owned) {
    const auto picks = transformed(groups, [&](const PortGroup& group) { return one_port_each(group, load); });

    for (std::size_t index = 0; index < groups.size(); ++index) {
        const auto& claims = groups[index].claims;
        const auto& picked = picks[index];
        for (std::size_t i = 0; i < claims.size(); ++i) owned[claims[i].owner].push_back(picked[i]);
        // A spare port goes to whoever has the one before it, so that each holds a block.
        for (const int port : groups[index].preferred) {
            if (load[port] > 0) continue;
            ++load[port];
            const auto before = std::ranges::lower_bound(picked, port) - picked.begin();
            owned[claims[std::max<std::ptrdiff_t>(before - 1, 0)].owner].push_back(port);
        }
    }
    for (auto& ports : owned) sort_unique(ports);
}

/// The ports of each device when every one has a rank, whether or not this job may open it.
std::map<DeviceId, Ports> home_ports(const Node& node, PortGroups& groups) {
    const auto leaves = driven_leaves(node);
    for (int index = 0; index < count_of(leaves); ++index)
        groups.near(leaves[index]).claims.push_back({leaves[index], index});
    std::vector<int> load(node.nics.size());
    std::vector<Ports> owned(leaves.size());
    divide_ports(groups.take_claimed(), load, owned);
    std::map<DeviceId, Ports> homes;
    for (std::size_t index = 0; index < leaves.size(); ++index) homes[leaves[index]] = std::move(owned[index]);
    return homes;
}

}  // namespace

std::vector<Ports> nearest_ports(const Node& node, const Ports& candidates, const std::vector<Share>& shares,
                                 bool whole_node, bool listed) {
    PortGroups groups(node, candidates);
    auto homes = whole_node ? std::map<DeviceId, Ports>{} : home_ports(node, groups);
    for (int owner = 0; owner < count_of(shares); ++owner) {
        const auto& share = shares[owner];
        for (const auto device : share.devices) {
            auto& group = groups.near(device);
            if (group.claims.empty() || group.claims.back().owner != owner) group.claims.push_back({device, owner});
            if (whole_node) continue;
            for (const auto leaf : node.leaves(device)) append(group.preferred, homes[leaf]);
        }
    }
    std::vector<int> load(node.nics.size());
    std::vector<Ports> owned(shares.size());
    divide_ports(groups.take_claimed(), load, owned);
    // Ranks without a GPU come second, or they would crowd the GPUs' ranks onto fewer ports.
    if (std::ranges::none_of(shares, [](const Share& share) { return share.devices.empty(); })) return owned;
    const auto for_cpus = listed ? candidates : nics_of_gpus(node, candidates);
    PortGroups cpu_groups(node, for_cpus);
    for (int owner = 0; owner < count_of(shares); ++owner)
        if (shares[owner].devices.empty()) cpu_groups.near(shares[owner].cpus).claims.push_back({{}, owner});
    divide_ports(cpu_groups.take_claimed(), load, owned);
    return owned;
}

}  // namespace tilebind
