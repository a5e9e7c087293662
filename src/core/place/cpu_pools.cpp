#include "place/cpu_pools.hpp"

#include <span>

#include "base/text.hpp"
#include "node/locality.hpp"

namespace tilebind {
namespace {

/// A core that several pools may use goes to the one that has fewest for each slot so far.
void settle_overlaps(const Node& node, std::vector<CpuPool>& pools) {
    std::vector<CpuSet> settled(pools.size());
    std::vector<double> cores_each(pools.size());
    for (const bool contested : {false, true})
        for (const auto& core : node.cores) {
            auto rivals = indices_where(pools.size(), [&](int pool) { return pools[pool].cpus.intersects(core.cpus); });
            if ((rivals.size() > 1) != contested) continue;
            std::ranges::stable_sort(rivals, {}, [&](int pool) { return cores_each[pool]; });
            CpuSet given;
            for (const int pool : rivals) {
                const auto own = pools[pool].cpus & core.cpus;
                if (own.intersects(given)) continue;
                given |= own;
                settled[pool] |= own;
                cores_each[pool] += 1.0 / count_of(pools[pool].slots);
            }
        }
    for (std::size_t pool = 0; pool < pools.size(); ++pool)
        if (!settled[pool].empty()) pools[pool].cpus = std::move(settled[pool]);
}

std::vector<CpuPool> pools_by_cpus(const Node& node, const Layout& layout) {
    std::vector<CpuPool> pools;
    std::vector<int> pool_of_group;
    for (const auto& group : layout.groups) {
        const auto same = std::ranges::find(pools, group.cpus, &CpuPool::cpus);
        pool_of_group.push_back(static_cast<int>(same - pools.begin()));
        if (same == pools.end()) pools.push_back({group.cpus, group.worker_cpus, {}});
    }
    for (int slot = 0; slot < count_of(layout.slots); ++slot) {
        const int pool = pool_of_group[layout.slots[slot].group];
        pools[pool].slots.push_back(slot);
    }
    if (pools.size() > 1) settle_overlaps(node, pools);
    return pools;
}

/// Each still has all the CPUs of `whole`.
std::vector<CpuPool> pools_by_request(const Layout& layout, const CpuPool& whole) {
    std::vector<CpuPool> pools;
    for (const int slot : whole.slots) {
        const auto* request = layout.group_of(slot).request.get();
        auto* same = first_where(pools, [&](const CpuPool& pool) { return &request_of(layout, pool) == request; });
        if (same != nullptr)
            same->slots.push_back(slot);
        else
            pools.push_back({whole.cpus, whole.worker_cpus, {slot}});
    }
    return pools;
}

/// 0 for a request that does not count its cores.
int counted_cores(const Request& request) {
    if (!request.cores_per_rank) return 0;
    const int workers_inside = request.ccl_cpus ? 0 : request.ccl_workers;
    return *request.cores_per_rank + workers_inside;
}

/// Pools that count their cores take them first, in their order, and the others have equal parts of the rest.
void divide_among_requests(const Node& node, const Layout& layout, const CpuSet& all, std::vector<CpuPool>& pools) {
    auto rest = all;
    const auto divide_rest = [&](const std::vector<int>& slots, std::optional<int> each) {
        const auto claims = claims_of_slots(node, layout, slots);
        const auto shares = rest.empty() ? std::nullopt : divide_cores(node, rest, claims, each);
        if (!shares)
            refuse("the programs of this launch ask for more cores together than CPUs {} hold; lower --cores-per-rank",
                   all.list());
        return shares->cores;
    };
    const auto cpus_of = [&](std::span<const std::vector<int>> shares) {
        return all & union_of(shares, [&](const auto& cores) { return cpus_of_cores(node, cores); });
    };
    std::vector<CpuPool*> uncounted;
    for (auto& pool : pools) {
        const auto& request = request_of(layout, pool);
        if (const int each = counted_cores(request); each > 0) {
            pool.cpus = cpus_of(divide_rest(pool.slots, each));
            rest -= pool.cpus;
        } else if (!request.keep_cpus) {
            uncounted.push_back(&pool);
        }
    }
    if (uncounted.empty()) return;
    const auto shares = divide_rest(concatenated(uncounted, &CpuPool::slots), std::nullopt);
    std::span left(shares);
    for (auto* pool : uncounted) {
        pool->cpus = cpus_of(left.first(pool->slots.size()));
        left = left.subspan(pool->slots.size());
    }
}

/// The local CPUs of each device, where the devices lie apart.
std::vector<CpuSet> sides_of(const Node& node, const DeviceSet& device_set, const CpuSet& local) {
    std::vector<CpuSet> sides;
    for (const auto leaf : device_set.leaves)
        if (const auto& side = node.card(leaf).cpus; side != local) add_once(sides, side);
    return sides;
}

}  // namespace

const Request& request_of(const Layout& layout, const CpuPool& pool) { return *layout.group_of(pool.slots[0]).request; }

std::vector<CoreClaim> claims_of_slots(const Node& node, const Layout& layout, const std::vector<int>& slots) {
    std::vector<CoreClaim> claims;
    for (int at = 0; at < count_of(slots); ++at) {
        const auto& group = layout.group_of(slots[at]);
        const auto& device_set = layout.devices_of(slots[at]);
        const auto& local = group.keeps_cores ? group.cpus : device_set.local;
        if (claims.empty() || claims.back().local != local) {
            claims.push_back({local, {}});
            // A few cores for devices that lie apart come from beside each of them.
            if (group.request->cores_per_rank) claims.back().sides = sides_of(node, device_set, local);
        }
        claims.back().ranks.push_back(at);
    }
    return claims;
}

std::vector<CpuPool> cpu_pools_of(const Node& node, const Layout& layout) {
    std::vector<CpuPool> all;
    for (const auto& whole : pools_by_cpus(node, layout)) {
        auto pools = pools_by_request(layout, whole);
        std::ranges::stable_sort(pools, {},
                                 [&](const CpuPool& pool) { return counted_cores(request_of(layout, pool)); });
        if (pools.size() > 1) divide_among_requests(node, layout, whole.cpus, pools);
        append(all, pools);
    }
    return all;
}

}  // namespace tilebind
