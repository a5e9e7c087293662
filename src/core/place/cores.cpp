#include "place/cores.hpp"

#include <map>

#include "base/lists.hpp"
#include "node/locality.hpp"

namespace tilebind {

CoreDivider::CoreDivider(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims)
    : node_(node), usable_(usable), core_of_cpu_(usable.last() + 1, -1), numa_of_core_(node.cores.size()) {
    for (int core = 0; core < count_of(node.cores); ++core)
        for (const int cpu : (node.cores[core].cpus & usable).members()) core_of_cpu_[cpu] = core;
    for (const auto& memory : node.memories)
        if (memory.kind == MemoryKind::standard)
            for (const int core : usable_cores(memory.cpus)) numa_of_core_[core] = memory.id;

    for (const auto& claim : claims) {
        auto cores = claim.sides.empty() ? usable_cores(claim.local) : in_turn(claim.sides);
        if (cores.empty()) {
            far_ = true;
            cores = nearest_cores(claim.local);
        }
        auto* pool = first_where(pools_, [&](const Pool& other) { return other.cores == cores; });
        if (pool == nullptr) pool = &pools_.emplace_back(Pool{std::move(cores), {}, !claim.sides.empty()});
        append(pool->ranks, claim.ranks);
        ranks_ += count_of(claim.ranks);
    }
    for (auto& pool : pools_) std::ranges::sort(pool.ranks);
    std::ranges::stable_sort(pools_, {}, [](const Pool& pool) { return pool.cores.size(); });
}

std::vector<int> CoreDivider::usable_cores(const CpuSet& cpus) const {
    std::vector<int> cores;
    for (int cpu = cpus.first(); cpu >= 0 && cpu < count_of(core_of_cpu_); cpu = cpus.next(cpu))
        if (core_of_cpu_[cpu] >= 0) cores.push_back(core_of_cpu_[cpu]);
    sort_unique(cores);
    return cores;
}

/// The first core of each side, then the second of each, and so on.
std::vector<int> CoreDivider::in_turn(const std::vector<CpuSet>& sides) const {
    std::vector<std::pair<int, int>> turns;
    CpuSet earlier;
    for (const auto& side : sides) {
        int turn = 0;
        for (const int core : usable_cores(side - earlier)) turns.emplace_back(turn++, core);
        earlier |= side;
    }
    std::ranges::sort(turns);
    return transformed(turns, [](const auto& turn) { return turn.second; });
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
    std::ranges::sort(cores);
    return cores;
}

std::vector<int> CoreDivider::nearest_cores(const CpuSet& local) const {
    const auto sorted = by_distance(local);
    std::vector<int> cores;
    for (const auto& [distance, core] : sorted)
        if (distance == sorted.front().first) cores.push_back(core);
    return cores;
}

// A binary search for the count. It starts from the most that the tightest pool holds, which fits unless pools overlap.
CoreShares CoreDivider::as_many_as_fit() const {
    int fits = 0;
    int too_many = count_of(node_.cores) + 1;
    for (const auto& pool : pools_) too_many = std::min(too_many, count_of(pool.cores) / count_of(pool.ranks) + 1);
    std::optional<CoreShares> best;
    for (int each = too_many - 1; each > fits; each = (fits + too_many) / 2) {
        if (auto shares = divide(each, Reach::local)) {
            fits = each;
            best = std::move(shares);
        } else {
            too_many = each;
        }
    }
    return best ? std::move(*best) : one_each();
}

std::optional<CoreShares> CoreDivider::exactly(int each) const {
    if (auto local = divide(each, Reach::local)) return local;
    return divide(each, Reach::any);
}

std::optional<CoreShares> CoreDivider::near_or_far(int each) const {
    CoreShares shares{std::vector<std::vector<int>>(ranks_), false, far_};
    std::vector<bool> taken(node_.cores.size());
    for (auto pool : pools_) {
        const auto free = filtered(pool.cores, [&](int core) { return !taken[core]; });
        pool.ranks.resize(std::min(count_of(pool.ranks), count_of(free) / each));
        if (!pool.ranks.empty()) deal(pool, blocks_for(pool, free, each), taken, shares);
    }
    return top_up(each, taken, shares) ? std::optional(std::move(shares)) : std::nullopt;
}

void CoreDivider::deal(const Pool& pool, Blocks blocks, std::vector<bool>& taken, CoreShares& shares) {
    for (std::size_t at = 0; at < pool.ranks.size(); ++at) {
        for (const int core : blocks[at]) taken[core] = true;
        shares.cores[pool.ranks[at]] = std::move(blocks[at]);
    }
}

std::optional<CoreShares> CoreDivider::extended(CoreShares shares, int each) const {
    std::vector<bool> taken(node_.cores.size());
    for (const auto& own : shares.cores)
        for (const int core : own) taken[core] = true;
    return top_up(each, taken, shares) ? std::optional(std::move(shares)) : std::nullopt;
}

/// Serves the pools in their order, each from those of its cores that are still free.
std::optional<CoreShares> CoreDivider::divide(int each, Reach reach) const {
    CoreShares shares{std::vector<std::vector<int>>(ranks_), false, far_};
    std::vector<bool> taken(node_.cores.size());
    for (const auto& pool : pools_) {
        const auto free = filtered(pool.cores, [&](int core) { return !taken[core]; });
        const int local_each = std::min(each, count_of(free) / count_of(pool.ranks));
        if (local_each < each && reach == Reach::local) return std::nullopt;
        if (local_each > 0) deal(pool, blocks_for(pool, free, local_each), taken, shares);
    }
    if (reach == Reach::any && !top_up(each, taken, shares)) return std::nullopt;
    return shares;
}

/// A block of `each` free cores for each of the pool's ranks. Every block lies inside one cache, else one NUMA node,
/// else one socket, if all of them fit so.
CoreDivider::Blocks CoreDivider::blocks_for(const Pool& pool, const std::vector<int>& free, int each) const {
    const auto blocks_within = [&](auto domain_of) {
        Blocks blocks;
        std::map<int, std::vector<int>> filling;
        for (const int core : free) {
            auto& block = filling[domain_of(core)];
            block.push_back(core);
            if (count_of(block) == each) blocks.push_back(std::exchange(block, {}));
            if (blocks.size() == pool.ranks.size()) return blocks;
        }
        return Blocks{};
    };
    const auto anywhere = [](int /*core*/) { return 0; };
    if (pool.in_turn) return blocks_within(anywhere);
    auto blocks = blocks_within([&](int core) { return node_.cores[core].cache; });
    if (blocks.empty()) blocks = blocks_within([&](int core) { return numa_of_core_[core]; });
    if (blocks.empty()) blocks = blocks_within([&](int core) { return node_.cores[core].socket; });
    if (blocks.empty()) blocks = blocks_within(anywhere);
    return blocks;
}

/// Adds the nearest cores that are not taken, until each rank has so many. False if they run out.
bool CoreDivider::top_up(int each, std::vector<bool>& taken, CoreShares& shares) const {
    shares.far = true;
    for (const auto& pool : pools_) {
        const auto nearest = by_distance(cpus_of_cores(node_, pool.cores));
        auto next = nearest.begin();
        for (const int rank : pool.ranks)
            while (count_of(shares.cores[rank]) < each) {
                if (next == nearest.end()) return false;
                const int core = next->second;
                ++next;
                if (taken[core]) continue;
                taken[core] = true;
                shares.cores[rank].push_back(core);
            }
    }
    return true;
}

// In each round, every core takes at most one more rank: first those to which it is local, then the nearest others.
// A core whose hardware threads are all in use sits out while another core has one free.
CoreShares CoreDivider::one_each() const {
    CoreShares shares{std::vector<std::vector<int>>(ranks_), false, far_};
    std::vector<int> threads(node_.cores.size());
    for (const int core : core_of_cpu_)
        if (core >= 0) ++threads[core];
    const int most_threads = *std::ranges::max_element(threads);
    std::vector<std::vector<int>> picked(pools_.size());
    std::vector<int> last_round(node_.cores.size(), -1);
    int ranks_left = ranks_;
    for (int round = 0; ranks_left > 0; ++round) {
        const auto wants_more = [&](int pool) { return picked[pool].size() < pools_[pool].ranks.size(); };
        const auto is_untaken = [&](int core) { return core >= 0 && last_round[core] != round; };
        const auto can_take = [&](int pool, int core) {
            const bool sits_out = round >= threads[core] && round < most_threads;
            return wants_more(pool) && is_untaken(core) && !sits_out;
        };
        const auto take = [&](int pool, int core) {
            last_round[core] = round;
            picked[pool].push_back(core);
            --ranks_left;
        };
        shares.shared = round > 0;
        for (int pool = 0; pool < count_of(pools_); ++pool)
            for (const int core : pools_[pool].cores)
                if (can_take(pool, core)) take(pool, core);
        for (int pool = 0; pool < count_of(pools_); ++pool) {
            if (!wants_more(pool) || std::ranges::none_of(core_of_cpu_, is_untaken)) continue;
            for (const auto& [distance, core] : by_distance(cpus_of_cores(node_, pools_[pool].cores))) {
                if (!can_take(pool, core)) continue;
                take(pool, core);
                shares.far = true;
            }
        }
    }
    for (int pool = 0; pool < count_of(pools_); ++pool) {
        std::ranges::sort(picked[pool]);
        for (int i = 0; i < count_of(picked[pool]); ++i) shares.cores[pools_[pool].ranks[i]].push_back(picked[pool][i]);
    }
    return shares;
}

namespace {

/// Performance cores first, as many as every rank can have; then efficiency cores likewise.
std::optional<CoreShares> divide_two_kinds(const Node& node, const CpuSet& fast, const CpuSet& slow,
                                           const std::vector<CoreClaim>& claims, std::optional<int> each) {
    std::optional<CoreShares> all;
    int given = 0;
    for (const auto* cpus : {&fast, &slow}) {
        const CoreDivider divider(node, *cpus, claims);
        std::optional shares = divider.as_many_as_fit();
        if (shares->shared || each == given) continue;
        if (each && count_of(shares->cores[0]) > *each - given) shares = divider.exactly(*each - given);
        if (!shares) continue;
        given += count_of(shares->cores[0]);
        if (!all) all = CoreShares{std::vector<std::vector<int>>(shares->cores.size()), false, false, true};
        all->far = all->far || shares->far;
        for (std::size_t rank = 0; rank < all->cores.size(); ++rank) append(all->cores[rank], shares->cores[rank]);
    }
    return each.value_or(given) == given ? all : std::nullopt;
}

}  // namespace

std::optional<CoreShares> divide_cores(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims,
                                       std::optional<int> each) {
    CpuSet slow;
    for (const auto& core : node.cores)
        if (core.kind == CoreKind::efficiency) slow |= core.cpus & usable;
    const bool has_two_kinds = !slow.empty() && slow != usable;
    if (auto alike = has_two_kinds ? divide_two_kinds(node, usable - slow, slow, claims, each) : std::nullopt)
        return alike;
    const CoreDivider divider(node, usable, claims);
    auto shares = each ? divider.exactly(*each) : divider.as_many_as_fit();
    if (shares) shares->unlike = has_two_kinds;
    return shares;
}

int core_count(const Node& node, const CpuSet& cpus) {
    return static_cast<int>(
        std::ranges::count_if(node.cores, [&](const Core& core) { return core.cpus.intersects(cpus); }));
}

}  // namespace tilebind
