#include "plan/devices.hpp"

#include <map>
#include <numeric>
#include <tuple>

#include "base/text.hpp"
#include "node/vendors.hpp"
#include "tilebind/names.hpp"
#include "view/runtimes.hpp"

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
        if (std::find_first_of(own.begin(), own.end(), granted.begin(), granted.end()) == own.end()) {
            const auto hidden = std::find_if(inherited.hidden.begin(), inherited.hidden.end(),
                                             [&](const Hidden& one) { return one.id == own.front(); });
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

/// Grows groups from the first free bundle, each time by the one that is closest to the group so far.
class Grouper {
  public:
    Grouper(const Node& node, const std::vector<Bundle>& singles)
        : node_(node), singles_(singles), taken_(singles.size()) {
        for (const auto& link : node.links)
            for (const auto from : node.leaves(link.from))
                for (const auto to : node.leaves(link.to)) {
                    auto& known = bandwidth_[std::minmax(from, to)];
                    known = std::max(known, link.bandwidth);
                }
        for (const auto& single : singles) sockets_.push_back(node.sockets(single.local));
    }

    /// With `one_socket`, leaves out what cannot be grouped within a socket.
    void form(int size, bool one_socket, std::vector<Bundle>& groups) {
        for (int seed = 0; seed < count_of(singles_); ++seed) {
            if (taken_[seed]) continue;
            std::vector<int> free;
            for (int other = 0; other < count_of(singles_); ++other)
                if (!taken_[other] && vendor(other) == vendor(seed) &&
                    (!one_socket || sockets_[other] == sockets_[seed]))
                    free.push_back(other);
            if (count_of(free) >= size) groups.push_back(grow(seed, free, size));
        }
    }

  private:
    using Closeness = std::tuple<int, std::uint64_t, int>;  // Same card, link bandwidth, negated distance.

    [[nodiscard]] Vendor vendor(int index) const { return node_.card(singles_[index].leaves.front()).vendor; }

    void add_closeness(Closeness& sum, const Bundle& a, const Bundle& b) {
        const auto from = a.leaves.front();
        const auto to = b.leaves.front();
        std::get<0>(sum) += from.card == to.card ? 1 : 0;
        if (const auto link = bandwidth_.find(std::minmax(from, to)); link != bandwidth_.end())
            std::get<1>(sum) += link->second;
        const auto [known, fresh] = distance_.try_emplace(std::minmax(from.card, to.card));
        if (fresh) known->second = node_.distance(a.local, b.local);
        std::get<2>(sum) -= known->second;
    }

    Bundle grow(int seed, const std::vector<int>& free, int size) {
        std::vector<Closeness> closeness(singles_.size());
        std::vector<int> members;
        for (int next = seed; count_of(members) < size;) {
            members.push_back(next);
            taken_[next] = true;
            for (const int other : free) {
                if (taken_[other]) continue;
                add_closeness(closeness[other], singles_[members.back()], singles_[other]);
                if (taken_[next] || closeness[other] > closeness[next]) next = other;
            }
        }
        std::sort(members.begin(), members.end());
        Bundle group;
        for (const int member : members) merge_into(group, singles_[member]);
        return group;
    }

    const Node& node_;
    const std::vector<Bundle>& singles_;
    std::vector<bool> taken_;
    std::vector<Bitmap> sockets_;
    std::map<std::pair<DeviceId, DeviceId>, std::uint64_t> bandwidth_;
    std::map<std::pair<int, int>, int> distance_;
};

/// Reorders `order` to take one from each group in turn, keeping the order within a group.
template <class GroupOf>
void interleave(std::vector<int>& order, GroupOf group_of) {
    std::map<decltype(group_of(0)), int> seen;
    std::map<int, int> turn;
    for (const int index : order) turn[index] = seen[group_of(index)]++;
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return turn[a] < turn[b]; });
}

}  // namespace

void merge_into(Bundle& bundle, const Bundle& other) {
    bundle.devices.insert(bundle.devices.end(), other.devices.begin(), other.devices.end());
    bundle.leaves.insert(bundle.leaves.end(), other.leaves.begin(), other.leaves.end());
    bundle.local |= other.local;
}

std::vector<int> spreading_order(const Node& node, const std::vector<Bundle>& bundles, const CpuSet& usable) {
    std::vector<int> order(bundles.size());
    std::iota(order.begin(), order.end(), 0);
    if (order.size() == 1) return order;
    std::vector<Bitmap> sockets;
    sockets.reserve(bundles.size());
    for (const auto& bundle : bundles) sockets.push_back(node.sockets(bundle.local));
    const auto numa_of = [&](int i) {
        return std::find_if(node.memories.begin(), node.memories.end(),
                            [&](const Memory& memory) { return memory.cpus.intersects(bundles[i].local); });
    };
    // From the finest level to the coarsest, since the last pass decides first.
    interleave(order, numa_of);
    interleave(order, [&](int i) { return bundles[i].leaves.front().card; });
    interleave(order, [&](int i) { return sockets[i].first(); });
    // Every tile gives one slice before any gives a second.
    interleave(order, [&](int i) { return bundles[i].leaves.front(); });
    std::stable_partition(order.begin(), order.end(), [&](int i) { return sockets[i].size() == 1; });
    std::stable_partition(order.begin(), order.end(), [&](int i) { return bundles[i].local.intersects(usable); });
    return order;
}

std::vector<DeviceId> requested_leaves(const Node& node, const Environment& environment, const View& inherited,
                                       const Request& request) {
    // What an outer tilebind assigned is a grant too, though --see job or all shows more.
    const auto assigned = environment.get(variable::assigned_devices).value_or("");
    auto leaves = assigned.empty() ? granted_leaves(inherited)
                                   : listed_leaves(node, inherited, assigned, variable::assigned_devices);
    if (request.gpus) {
        auto listed = listed_leaves(node, inherited, *request.gpus, "--gpus");
        for (const auto leaf : listed)
            if (!holds(leaves, leaf))
                refuse("--gpus names {}, outside the inherited {}={}; unset that to widen the grant", leaf.name(),
                       variable::assigned_devices, shown(assigned));
        return listed;
    }
    return node.without_integrated(std::move(leaves));
}

std::vector<Bundle> single_bundles(const Node& node, const std::vector<DeviceId>& leaves, Per per) {
    std::vector<Bundle> bundles;
    std::map<int, std::size_t> of_card;
    for (const auto leaf : leaves) {
        const Bundle single{{leaf}, {leaf}, node.card(leaf).cpus};
        if (per != Per::card || of_card.emplace(leaf.card, bundles.size()).second) {
            bundles.push_back(single);
            continue;
        }
        auto& card = bundles[of_card[leaf.card]];
        merge_into(card, single);
        if (facts_of(node.card(leaf).vendor).joins_parts) card.devices = {leaf.whole_card()};
    }
    return bundles;
}

std::vector<Bundle> slice_bundles(const Node& node, const std::vector<Bundle>& tiles, int slices) {
    std::vector<Bundle> bundles;
    for (const auto& tile : tiles) {
        const auto leaf = tile.leaves.front();
        if (!node.card(leaf).is_max_series())
            refuse(
                "--per slice needs Intel Max-series GPUs, and {} is none; use --per tile, which also hands out "
                "partitions "
                "and MIG instances",
                leaf.name());
        for (int slice = 0; slice < slices; ++slice)
            bundles.push_back({{{leaf.card, leaf.part, slice}}, {leaf}, tile.local});
    }
    return bundles;
}

std::vector<Bundle> grouped_bundles(const Node& node, const std::vector<Bundle>& singles, int size) {
    if (size == 1) return singles;
    std::vector<Bundle> groups;
    if (size == count_of(singles)) {
        groups.emplace_back();
        for (const auto& single : singles) merge_into(groups.front(), single);
        return groups;
    }
    Grouper grouper(node, singles);
    grouper.form(size, true, groups);
    grouper.form(size, false, groups);
    const auto place = [&](const Bundle& group) {
        return std::find_if(singles.begin(), singles.end(),
                            [&](const Bundle& one) { return one.devices[0] == group.devices[0]; });
    };
    std::sort(groups.begin(), groups.end(), [&](const Bundle& a, const Bundle& b) { return place(a) < place(b); });
    return groups;
}

std::vector<Bundle> overlapping_bundles(const std::vector<Bundle>& singles, int size, int count) {
    std::vector<Bundle> bundles(count);
    for (int index = 0; index < count; ++index) {
        const int start = index * count_of(singles) / count;
        for (int at = 0; at < count_of(singles); ++at)
            if ((at - start + count_of(singles)) % count_of(singles) < size) merge_into(bundles[index], singles[at]);
    }
    return bundles;
}

std::vector<CoreClaim> claims_of(const std::vector<Bundle>& bundles, const std::vector<int>& assigned) {
    std::vector<CoreClaim> claims;
    for (int rank = 0; rank < count_of(assigned); ++rank) {
        const auto& local = bundles[assigned[rank]].local;
        if (claims.empty() || claims.back().local != local) claims.push_back({local, {}});
        claims.back().ranks.push_back(rank);
    }
    return claims;
}

std::vector<int> spread_ranks(const Node& node, const std::vector<Bundle>& bundles, int ranks, const CpuSet& usable) {
    std::vector<int> load(bundles.size(), ranks / count_of(bundles));
    if (const int extra = ranks % count_of(bundles); extra > 0) {
        const auto order = spreading_order(node, bundles, usable);
        for (int i = 0; i < extra; ++i) ++load[order[i]];
    }
    std::vector<int> assigned;
    assigned.reserve(ranks);
    for (int bundle = 0; bundle < count_of(bundles); ++bundle) assigned.insert(assigned.end(), load[bundle], bundle);
    return assigned;
}

}  // namespace tilebind
