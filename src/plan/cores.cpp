#include "plan/cores.hpp"

#include <map>

#include "base/text.hpp"

namespace tilebind {

CoreDivider::CoreDivider(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims)
    : node_(node), usable_(usable), core_of_cpu_(usable.last() + 1, -1), numa_of_core_(node.cores.size()) {
    for (int core = 0; core < count_of(node.cores); ++core) {
        const auto& cpus = node.cores[core].cpus;
        for (int cpu = cpus.first(); cpu >= 0; cpu = cpus.next(cpu))
            if (usable.contains(cpu)) core_of_cpu_[cpu] = core;
    }
    for (const auto& memory : node.memories)
        if (memory.kind == MemoryKind::standard)
            for (const int core : usable_cores(memory.cpus)) numa_of_core_[core] = memory.id;

    for (const auto& claim : claims) {
        auto cores = usable_cores(claim.local);
        if (cores.empty()) {
            far_ = true;
            const auto nearest = by_distance(claim.local);
            for (const auto& [distance, core] : nearest)
                if (distance == nearest.front().first) cores.push_back(core);
        }
        auto pool = std::find_if(pools_.begin(), pools_.end(), [&](const Pool& other) { return other.cores == cores; });
        if (pool == pools_.end()) pool = pools_.insert(pool, {std::move(cores), {}});
        pool->ranks.insert(pool->ranks.end(), claim.ranks.begin(), claim.ranks.end());
        ranks_ += count_of(claim.ranks);
    }
    for (auto& pool : pools_) std::sort(pool.ranks.begin(), pool.ranks.end());
    std::stable_sort(pools_.begin(), pools_.end(),
                     [](const Pool& a, const Pool& b) { return a.cores.size() < b.cores.size(); });
}

std::vector<int> CoreDivider::usable_cores(const CpuSet& cpus) const {
    std::vector<int> cores;
    for (int cpu = cpus.first(); cpu >= 0 && cpu < count_of(core_of_cpu_); cpu = cpus.next(cpu))
        if (core_of_cpu_[cpu] >= 0) cores.push_back(core_of_cpu_[cpu]);
    sort_unique(cores);
    return cores;
}

/// Pairs of distance and usable core, nearest first.
std::vector<std::pair<int, int>> CoreDivider::by_distance(const CpuSet& local) const {
    std::map<std::pair<int, int>, int> of_domain;
    std::vector<std::pair<int, int>> cores;
    for (const int index : usable_cores(usable_)) {
        const auto& core = node_.cores[index];
        if (core.cpus.intersects(local)) {
            cores.emplace_back(0, index);
            continue;
        }
        const auto [known, fresh] = of_domain.try_emplace({core.socket, numa_of_core_[index]});
        if (fresh) known->second = node_.distance(local, core.cpus);
        cores.emplace_back(known->second, index);
    }
    std::sort(cores.begin(), cores.end());
    return cores;
}

CoreShares CoreDivider::as_many_as_fit() const {
    int fits = 0;
    int too_many = count_of(node_.cores) + 1;
    for (const auto& pool : pools_) too_many = std::min(too_many, count_of(pool.cores) / count_of(pool.ranks) + 1);
    // The first guess holds unless pools overlap.
    std::optional<CoreShares> best;
    for (int each = too_many - 1; each > fits; each = (fits + too_many) / 2) {
        auto shares = divide(each, false);
        (shares ? fits : too_many) = each;
        if (shares) best = std::move(shares);
    }
    return best ? std::move(*best) : share_cores();
}

std::optional<CoreShares> CoreDivider::exactly(int each) const {
    if (auto local = divide(each, false)) return local;
    return divide(each, true);
}

std::optional<CoreShares> CoreDivider::divide(int each, bool may_top_up) const {
    CoreShares shares{std::vector<std::vector<int>>(ranks_), false, far_};
    std::vector<bool> taken(node_.cores.size());
    for (const auto& pool : pools_) {
        auto free = pool.cores;
        std::erase_if(free, [&](int core) { return taken[core]; });
        const int here = std::min(each, count_of(free) / count_of(pool.ranks));
        if (here < each && !may_top_up) return std::nullopt;
        if (here > 0 && !take_within_domains(pool, free, here, shares)) {
            auto next = free.begin();
            for (const int rank : pool.ranks) {
                shares.cores[rank].assign(next, next + here);
                next += here;
            }
        }
        for (const int rank : pool.ranks)
            for (const int core : shares.cores[rank]) taken[core] = true;
    }
    if (may_top_up && !top_up(each, taken, shares)) return std::nullopt;
    return shares;
}

/// Keeps every rank inside one cache, else one NUMA node, else one socket, if all of the pool's ranks fit so.
bool CoreDivider::take_within_domains(const Pool& pool, const std::vector<int>& free, int each,
                                      CoreShares& shares) const {
    for (int level = 0; level < 3; ++level) {
        const auto domain_of = [&](int core) {
            return level == 0 ? node_.cores[core].cache : level == 1 ? numa_of_core_[core] : node_.cores[core].socket;
        };
        std::vector<std::vector<int>> blocks;
        std::map<int, std::vector<int>> filling;
        for (auto core = free.begin(); core != free.end() && blocks.size() < pool.ranks.size(); ++core) {
            auto& block = filling[domain_of(*core)];
            block.push_back(*core);
            if (count_of(block) == each) blocks.push_back(std::exchange(block, {}));
        }
        if (blocks.size() < pool.ranks.size()) continue;
        for (std::size_t i = 0; i < blocks.size(); ++i) shares.cores[pool.ranks[i]] = std::move(blocks[i]);
        return true;
    }
    return false;
}

bool CoreDivider::top_up(int each, std::vector<bool>& taken, CoreShares& shares) const {
    shares.far = true;
    for (const auto& pool : pools_) {
        CpuSet local;
        for (const int core : pool.cores) local |= node_.cores[core].cpus;
        const auto sockets = node_.sockets(local);
        const auto nearest = by_distance(local);
        auto next = nearest.begin();
        for (const int rank : pool.ranks)
            for (auto& own = shares.cores[rank]; count_of(own) < each; ++next) {
                if (next == nearest.end()) return false;
                if (taken[next->second] || !sockets.contains(node_.cores[next->second].socket)) continue;
                taken[next->second] = true;
                own.push_back(next->second);
            }
    }
    return true;
}

CoreShares CoreDivider::share_cores() const {
    CoreShares shares{std::vector<std::vector<int>>(ranks_), true, far_};
    std::vector<int> load(node_.cores.size());
    for (const auto& pool : pools_) {
        std::vector<int> picked;
        for (std::size_t i = 0; i < pool.ranks.size(); ++i) {
            picked.push_back(*std::min_element(pool.cores.begin(), pool.cores.end(),
                                               [&](int a, int b) { return load[a] < load[b]; }));
            ++load[picked.back()];
        }
        std::sort(picked.begin(), picked.end());
        for (std::size_t i = 0; i < picked.size(); ++i) shares.cores[pool.ranks[i]] = {picked[i]};
    }
    return shares;
}

}  // namespace tilebind
