#include "place/devices.hpp"

#include <map>
#include <tuple>

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "node/switches.hpp"
#include "node/vendors.hpp"
#include "place/strength.hpp"
#include "tilebind/names.hpp"
#include "view/runtimes.hpp"
#include "view/vendors.hpp"

namespace tilebind {
namespace {

std::vector<DeviceId> listed_leaves(const Node& node, const View& inherited, std::string_view list,
                                    std::string_view what) {
    std::vector<DeviceId> named;
    try {
        named = resolve_list(node, inherited, list);
    } catch (const Error& error) {
        refuse("{}: {}", what, error.what());
    }
    const auto granted = granted_leaves(inherited);
    std::vector<DeviceId> leaves;
    for (const auto device : named) {
        if (device.slice >= 0 && what == "--gpus")
            refuse("--gpus names the slice {}; name its tile, {}, and add --per slice", device.name(),
                   device.without_slice().name());
        const auto own = node.leaves(device);
        if (std::ranges::find_first_of(own, granted) == own.end()) {
            const auto hidden = std::ranges::find(inherited.hidden, own.front(), &Hidden::id);
            refuse(
                "{} names {}, which is outside this job's grant: it is hidden by {}. Choose among those that `tilebind "
                "ls` shows",
                what, device.name(), hidden != inherited.hidden.end() ? hidden->by : variable::selector);
        }
        for (const auto leaf : own)
            if (holds(granted, leaf) && !holds(leaves, leaf)) leaves.push_back(leaf);
    }
    return leaves;
}

/// What an outer binding assigned is a grant too, though `--see job` shows more. A mask may have cut into it since.
std::vector<DeviceId> assigned_leaves(const Node& node, const View& inherited, std::string_view assigned) {
    const auto granted = granted_leaves(inherited);
    const auto devices = parse_device_names(node, assigned).value_or(std::vector<DeviceId>{});
    const auto leaves = concatenated(devices, [&](DeviceId device) { return node.leaves(device.without_slice()); });
    std::vector<DeviceId> left;
    for (const auto leaf : leaves)
        if (holds(granted, leaf)) add_once(left, leaf);
    // This words the refusal.
    return left.empty() ? listed_leaves(node, inherited, assigned, variable::assigned_devices) : left;
}

/// A mask for one vendor alone shows which kind of GPU the program is made for.
std::vector<DeviceId> of_masked_vendor(const Node& node, const Environment& environment, std::vector<DeviceId> leaves) {
    std::vector<Vendor> masked;
    for (const auto leaf : leaves) {
        const auto vendor = node.card(leaf).vendor;
        const bool has_second_mask = vendor == Vendor::amd && environment.has(variable::hip_mask);
        if (!environment.get(runtime_of(vendor).mask).value_or("").empty() || has_second_mask) add_once(masked, vendor);
    }
    if (masked.size() == 1) std::erase_if(leaves, [&](DeviceId leaf) { return node.card(leaf).vendor != masked[0]; });
    return leaves;
}

/// The usable CPUs beside devices that have far fewer of theirs than others, such as 2 of one socket's 56 beside all
/// of the other's.
CpuSet scarce_cpus(const std::vector<DeviceSet>& device_sets, const CpuSet& usable) {
    const auto usable_part = [&](const DeviceSet& one) { return 1.0 * (one.local & usable).size() / one.local.size(); };
    const auto parts = transformed(device_sets, usable_part);
    const double best = std::ranges::max(parts);
    CpuSet scarce;
    for (std::size_t index = 0; index < parts.size(); ++index)
        if (2 * parts[index] < best) scarce |= device_sets[index].local;
    return scarce;
}

/// Grows groups from the first free device set, each time by the one that is closest to the group so far.
class Grouper {
  public:
    Grouper(const Node& node, const std::vector<DeviceSet>& units) : node_(node), units_(units), taken_(units.size()) {
        for (const auto& link : node.links)
            for (const auto from : node.leaves(link.from))
                for (const auto to : node.leaves(link.to)) {
                    auto& known = bandwidth_[std::minmax(from, to)];
                    known = std::max(known, link.bandwidth);
                }
        for (const auto& unit : units) sockets_.push_back(node.sockets(unit.local));
    }

    /// With `one_socket`, leaves out what cannot be grouped with equal cards of one socket.
    void form(int size, bool one_socket, std::vector<DeviceSet>& groups) {
        auto seeds = indices_below(units_.size());
        std::ranges::stable_sort(seeds, {}, [&](int unit) { return weakness_of(unit); });
        for (const int seed : seeds) {
            if (taken_[seed]) continue;
            const auto free = indices_where(units_.size(), [&](int other) {
                return !taken_[other] && vendor(other) == vendor(seed) &&
                       (!one_socket || (sockets_[other] == sockets_[seed] && weakness_of(other) == weakness_of(seed)));
            });
            if (count_of(free) >= size) groups.push_back(grow(seed, free, size));
        }
    }

  private:
    /// The greater is the closer.
    struct Closeness {
        int same_card = 0;
        int same_strength = 0;
        std::uint64_t bandwidth = 0;
        int nearness = 0;  ///< The negated distance.
        auto operator<=>(const Closeness&) const = default;
    };

    [[nodiscard]] int weakness_of(int index) const { return weakness_[units_[index].leaves.front().card]; }
    [[nodiscard]] Vendor vendor(int index) const { return node_.card(units_[index].leaves.front()).vendor; }

    void add_closeness(Closeness& sum, const DeviceSet& a, const DeviceSet& b) {
        const auto from = a.leaves.front();
        const auto to = b.leaves.front();
        sum.same_card += from.card == to.card ? 1 : 0;
        sum.same_strength += weakness_[from.card] == weakness_[to.card] ? 1 : 0;
        if (const auto link = bandwidth_.find(std::minmax(from, to)); link != bandwidth_.end())
            sum.bandwidth += link->second;
        const auto [known, fresh] = distance_.try_emplace(std::minmax(from.card, to.card));
        if (fresh) known->second = node_.distance(a.local, b.local);
        sum.nearness -= known->second;
    }

    DeviceSet grow(int seed, const std::vector<int>& free, int size) {
        std::vector<Closeness> closeness(units_.size());
        std::vector<int> members;
        for (int next = seed; count_of(members) < size;) {
            members.push_back(next);
            taken_[next] = true;
            for (const int other : free) {
                if (taken_[other]) continue;
                add_closeness(closeness[other], units_[members.back()], units_[other]);
                if (taken_[next] || closeness[other] > closeness[next]) next = other;
            }
        }
        std::ranges::sort(members);
        return merged(transformed(members, [&](int member) { return units_[member]; }));
    }

    const Node& node_;
    const std::vector<DeviceSet>& units_;
    std::vector<bool> taken_;
    std::vector<int> weakness_ = weakness_of_cards(node_);
    std::vector<Bitmap> sockets_;
    std::map<std::pair<DeviceId, DeviceId>, std::uint64_t> bandwidth_;
    std::map<std::pair<int, int>, int> distance_;
};

/// Reorders `order` to take one from each group in turn, keeping the order within a group.
void interleave(std::vector<int>& order, auto group_of) {
    std::map<decltype(group_of(0)), int> seen;
    std::map<int, int> turn;
    for (const int index : order) {
        const auto group = group_of(index);
        turn[index] = seen[group];
        ++seen[group];
    }
    std::ranges::stable_sort(order, {}, [&](int index) { return turn[index]; });
}

}  // namespace

void merge_into(DeviceSet& device_set, const DeviceSet& other) {
    append(device_set.devices, other.devices);
    append(device_set.leaves, other.leaves);
    device_set.local |= other.local;
}

DeviceSet merged(const std::vector<DeviceSet>& device_sets) {
    DeviceSet all;
    for (const auto& device_set : device_sets) merge_into(all, device_set);
    return all;
}

std::vector<int> spreading_order(const Node& node, const std::vector<DeviceSet>& device_sets, const CpuSet& usable) {
    auto order = indices_below(device_sets.size());
    if (order.size() == 1) return order;
    std::vector<Bitmap> sockets;
    for (std::size_t i = 0; i < device_sets.size(); ++i) {
        const auto& local = device_sets[i].local;
        sockets.push_back(i > 0 && local == device_sets[i - 1].local ? sockets.back() : node.sockets(local));
    }
    const auto numa_of = [&](int i) {
        return std::ranges::find_if(node.memories,
                                    [&](const Memory& memory) { return memory.cpus.intersects(device_sets[i].local); });
    };
    const auto spread_over = [&](auto branch_of) {
        interleave(order, [&](int i) {
            const int card = device_sets[i].leaves.front().card;
            const auto branch = branch_of(node.cards[card].bridges);
            return std::pair(branch, branch.empty() ? card : -1);
        });
    };
    // From the finest level to the coarsest, since the last pass decides first.
    spread_over(switch_of);
    spread_over(host_bridge_of);
    interleave(order, numa_of);
    interleave(order, [&](int i) { return device_sets[i].leaves.front().card; });
    interleave(order, [&](int i) { return sockets[i].first(); });
    // Every tile gives one slice before any gives a second.
    interleave(order, [&](int i) { return device_sets[i].leaves.front(); });
    std::stable_partition(order.begin(), order.end(), [&](int i) { return sockets[i].size() == 1; });
    const auto plentiful = usable - scarce_cpus(device_sets, usable);
    std::stable_partition(order.begin(), order.end(), [&](int i) { return device_sets[i].local.intersects(usable); });
    std::stable_partition(order.begin(), order.end(),
                          [&](int i) { return device_sets[i].local.intersects(plentiful); });
    const auto weakness = weakness_of_cards(node);
    std::ranges::stable_sort(order, {}, [&](int i) { return weakness[device_sets[i].leaves.front().card]; });
    return order;
}

std::vector<DeviceId> requested_leaves(const Node& node, const Environment& environment, const View& inherited,
                                       const Request& request) {
    const auto assigned = environment.get(variable::assigned_devices).value_or("");
    auto leaves = assigned.empty() ? granted_leaves(inherited) : assigned_leaves(node, inherited, assigned);
    if (request.gpus) {
        auto listed = listed_leaves(node, inherited, *request.gpus, "--gpus");
        for (const auto leaf : listed)
            if (!holds(leaves, leaf))
                refuse("--gpus names {}, outside the inherited {}={}; unset that to widen the grant", leaf.name(),
                       variable::assigned_devices, shown(assigned));
        return listed;
    }
    return of_masked_vendor(node, environment, node.without_integrated(std::move(leaves)));
}

std::vector<DeviceSet> device_units(const Node& node, const std::vector<DeviceId>& leaves, Per per) {
    std::vector<DeviceSet> device_sets;
    std::map<int, std::size_t> of_card;
    for (const auto leaf : leaves) {
        const DeviceSet unit{{leaf}, {leaf}, node.card(leaf).cpus};
        if (per != Per::card || !of_card.contains(leaf.card)) {
            of_card[leaf.card] = device_sets.size();
            device_sets.push_back(unit);
            continue;
        }
        auto& card = device_sets[of_card[leaf.card]];
        merge_into(card, unit);
        if (facts_of(node.card(leaf).vendor).joins_parts) card.devices = {leaf.whole_card()};
    }
    return device_sets;
}

DeviceSet whole_devices(const Node& node, const View& inherited, const Request& request,
                        const std::vector<DeviceId>& leaves) {
    const bool by_card = inherited.hierarchy == Hierarchy::composite;
    return merged(device_units(node, leaves, request.per.value_or(by_card ? Per::card : Per::tile)));
}

std::vector<DeviceSet> slice_units(const Node& node, const std::vector<DeviceSet>& tiles, int slices) {
    std::vector<DeviceSet> device_sets;
    for (const auto& tile : tiles) {
        const auto leaf = tile.leaves.front();
        if (!node.card(leaf).is_max_series())
            refuse(
                "--per slice needs Intel Max-series GPUs, and {} is none; use --per tile, which also hands out "
                "partitions and MIG instances",
                leaf.name());
        for (int slice = 0; slice < slices; ++slice)
            device_sets.push_back({{{leaf.card, leaf.part, slice}}, {leaf}, tile.local});
    }
    return device_sets;
}

std::vector<DeviceSet> grouped_units(const Node& node, const std::vector<DeviceSet>& units, int size) {
    if (size == 1) return units;
    if (size == count_of(units)) return {merged(units)};
    std::vector<DeviceSet> groups;
    Grouper grouper(node, units);
    grouper.form(size, true, groups);
    grouper.form(size, false, groups);
    const auto place = [&](const DeviceSet& group) {
        return std::ranges::find_if(units, [&](const DeviceSet& one) { return one.devices[0] == group.devices[0]; });
    };
    std::ranges::sort(groups, {}, place);
    return groups;
}

std::vector<DeviceSet> overlapping_sets(const std::vector<DeviceSet>& units, int size, int count) {
    std::vector<DeviceSet> device_sets(count);
    for (int index = 0; index < count; ++index) {
        const int start = index * count_of(units) / count;
        for (int at = 0; at < count_of(units); ++at)
            if ((at - start + count_of(units)) % count_of(units) < size) merge_into(device_sets[index], units[at]);
    }
    return device_sets;
}

std::vector<CoreClaim> claims_of(const std::vector<DeviceSet>& device_sets, const std::vector<int>& assigned) {
    std::vector<CoreClaim> claims;
    for (int rank = 0; rank < count_of(assigned); ++rank) {
        const auto& local = device_sets[assigned[rank]].local;
        if (claims.empty() || claims.back().local != local) claims.push_back({local, {}});
        claims.back().ranks.push_back(rank);
    }
    return claims;
}

std::vector<int> spread_ranks(const Node& node, const std::vector<DeviceSet>& device_sets, int ranks,
                              const CpuSet& usable) {
    std::vector<int> load(device_sets.size(), ranks / count_of(device_sets));
    if (const int extra = ranks % count_of(device_sets); extra > 0) {
        const auto order = spreading_order(node, device_sets, usable);
        for (int i = 0; i < extra; ++i) ++load[order[i]];
    }
    std::vector<int> assigned;
    for (int device_set = 0; device_set < count_of(device_sets); ++device_set)
        assigned.insert(assigned.end(), load[device_set], device_set);
    return assigned;
}

}  // namespace tilebind
