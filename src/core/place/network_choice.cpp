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

/// How many claims each port serves.
class PortLoads {
  public:
    explicit PortLoads(const Node& node) : node_(node), claims_(node.nics.size()) {}

    void add(int port) { ++claims_[port]; }
    [[nodiscard]] bool is_idle(int port) const { return claims_[port] == 0; }
    [[nodiscard]] bool is_slower(int port, int than) const {
        return rate_of(port) > 0 && rate_of(port) < rate_of(than);
    }

    /// Whether one more claim would get more bandwidth from this port. If it would get the same, the emptier counts.
    [[nodiscard]] bool is_lighter(int port, int than) const {
        const bool has_rates = rate_of(port) > 0 && rate_of(than) > 0;
        const auto burden = [&](int one, int other) {
            return std::pair((claims_[one] + 1) * (has_rates ? rate_of(other) : 1), claims_[one]);
        };
        return burden(port, than) < burden(than, port);
    }

  private:
    [[nodiscard]] long long rate_of(int port) const { return node_.nics[port].rate; }

    const Node& node_;
    std::vector<int> claims_;
};

/// A port for each claim, ascending as the claims do.
Ports one_port_each(const PortGroup& group, PortLoads& loads) {
    const auto is_lighter = [&](int port, int than) { return loads.is_lighter(port, than); };
    Ports picked;
    for (std::size_t i = 0; i < group.claims.size(); ++i) {
        const int in_line = group.preferred[i * group.preferred.size() / group.claims.size()];
        const int lightest = std::ranges::min(group.preferred, is_lighter);
        picked.push_back(is_lighter(lightest, in_line) ? lightest : in_line);
        loads.add(picked.back());
    }
    std::ranges::sort(picked);
    return picked;
}

/// Who gets a port that no claim has picked. It goes to whoever has the one before it, so that each holds a block. A
/// slower kind of port lies in a block of its own, so it goes to whoever has fewest.
int owner_of_spare(int port, const PortGroup& group, const Ports& picked, const PortLoads& loads,
                   const std::vector<Ports>& owned) {
    if (loads.is_slower(port, picked.front()))
        return std::ranges::min(group.claims, {}, [&](const PortClaim& claim) { return owned[claim.owner].size(); })
            .owner;
    const auto before = std::ranges::lower_bound(picked, port) - picked.begin();
    return group.claims[std::max<std::ptrdiff_t>(before - 1, 0)].owner;
}

/// Adds to each owner's ports, which have the fastest first, and to the loads.
void divide_ports(const std::vector<PortGroup>& groups, PortLoads& loads, std::vector<Ports>& owned) {
    const auto picks = transformed(groups, [&](const PortGroup& group) { return one_port_each(group, loads); });
    for (std::size_t index = 0; index < groups.size(); ++index) {
        const auto& group = groups[index];
        const auto& picked = picks[index];
        for (std::size_t i = 0; i < picked.size(); ++i) owned[group.claims[i].owner].push_back(picked[i]);
        for (const int port : group.preferred) {
            if (!loads.is_idle(port)) continue;
            loads.add(port);
            owned[owner_of_spare(port, group, picked, loads, owned)].push_back(port);
        }
    }
    for (auto& ports : owned) {
        sort_unique(ports);
        const auto all = ports;
        std::stable_partition(ports.begin(), ports.end(), [&](int port) {
            return std::ranges::none_of(all, [&](int other) { return loads.is_slower(port, other); });
        });
    }
}

/// The ports of each device when every one has a rank, whether or not this job may open it.
std::map<DeviceId, Ports> home_ports(const Node& node, PortGroups& groups) {
    const auto leaves = driven_leaves(node);
    for (int index = 0; index < count_of(leaves); ++index)
        groups.near(leaves[index]).claims.push_back({leaves[index], index});
    PortLoads loads(node);
    std::vector<Ports> owned(leaves.size());
    divide_ports(groups.take_claimed(), loads, owned);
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
    PortLoads loads(node);
    std::vector<Ports> owned(shares.size());
    divide_ports(groups.take_claimed(), loads, owned);
    // Ranks without a GPU come second, or they would crowd the GPUs' ranks onto fewer ports.
    if (std::ranges::none_of(shares, [](const Share& share) { return share.devices.empty(); })) return owned;
    const auto for_cpus = listed ? candidates : nics_of_gpus(node, candidates);
    PortGroups cpu_groups(node, for_cpus);
    for (int owner = 0; owner < count_of(shares); ++owner)
        if (shares[owner].devices.empty()) cpu_groups.near(shares[owner].cpus).claims.push_back({{}, owner});
    divide_ports(cpu_groups.take_claimed(), loads, owned);
    return owned;
}

}  // namespace tilebind
