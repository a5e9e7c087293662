#include "plan/cpus.hpp"

#include <span>

#include "base/text.hpp"
#include "node/locality.hpp"
#include "node/nics.hpp"
#include "plan/fill.hpp"
#include "plan/home_cores.hpp"
#include "plan/wider_cores.hpp"

namespace tilebind {
namespace {

/// Slots that divide one set of CPUs.
struct CpuPool {
    CpuSet cpus;
    CpuSet worker_cpus;
    std::vector<int> slots;
};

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

std::vector<CpuPool> cpu_pools_of(const Node& node, const Layout& layout) {
    std::vector<CpuPool> pools;
    std::vector<int> pool_of_group;
    for (const auto& group : layout.groups) {
        const auto same = std::ranges::find(pools, group.cpus, &CpuPool::cpus);
        pool_of_group.push_back(static_cast<int>(same - pools.begin()));
        if (same == pools.end()) pools.push_back({group.cpus, group.worker_cpus, {}});
    }
    for (int slot = 0; slot < count_of(layout.slots); ++slot)
        pools[pool_of_group[layout.slots[slot].group]].slots.push_back(slot);
    if (pools.size() > 1) settle_overlaps(node, pools);
    return pools;
}

/// The claims' ranks count along `slots`.
std::vector<CoreClaim> claims_at(const Node& node, const Layout& layout, const std::vector<int>& slots) {
    std::vector<CoreClaim> claims;
    for (int at = 0; at < count_of(slots); ++at) {
        const auto& slot = layout.slots[slots[at]];
        const auto& group = layout.groups[slot.group];
        const auto& device_set = layout.device_sets[slot.device_set];
        const auto& local = group.keeps_cores ? group.cpus : device_set.local;
        if (claims.empty() || claims.back().local != local) {
            auto& sides = claims.emplace_back(CoreClaim{local, {}}).sides;
            // A few cores for devices that lie apart come from beside each of them.
            for (const auto leaf : group.request->cores_per_rank ? device_set.leaves : std::vector<DeviceId>{})
                if (const auto& side = node.card(leaf).cpus; side != local && !holds(sides, side))
                    sides.push_back(side);
        }
        claims.back().ranks.push_back(at);
    }
    return claims;
}

const Request& request_at(const Layout& layout, int slot) { return *layout.groups[layout.slots[slot].group].request; }

/// A pool for each request among a pool's slots. Those that count their cores take them first, the fewest first, and
/// the others have equal parts of the rest.
std::vector<CpuPool> split_by_request(const Node& node, const Layout& layout, const CpuPool& whole) {
    std::vector<CpuPool> pools;
    const auto request_of_pool = [&](const CpuPool& pool) { return &request_at(layout, pool.slots[0]); };
    for (const int slot : whole.slots) {
        const auto same = std::ranges::find(pools, &request_at(layout, slot), request_of_pool);
        (same != pools.end() ? *same : pools.emplace_back(CpuPool{whole.cpus, whole.worker_cpus, {}}))
            .slots.push_back(slot);
    }
    if (pools.size() == 1) return pools;
    const auto cores_each = [&](const CpuPool& pool) {
        const auto& request = *request_of_pool(pool);
        return request.cores_per_rank ? *request.cores_per_rank + (request.ccl_cpus ? 0 : request.ccl_workers) : 0;
    };
    std::ranges::stable_sort(pools, {}, cores_each);
    const auto cpus_at = [&](const CoreShares& shares, int first, int count) {
        const auto own = std::span(shares.cores).subspan(first, count);
        return union_of(own, [&](const auto& cores) { return cpus_of_cores(node, cores); }) & whole.cpus;
    };
    auto rest = whole.cpus;
    const auto divided = [&](const std::vector<int>& slots, std::optional<int> each) {
        auto shares = rest.empty() ? std::nullopt : divide_cores(node, rest, claims_at(node, layout, slots), each);
        if (!shares)
            refuse("the programs of this launch ask for more cores together than CPUs {} hold; lower --cores-per-rank",
                   whole.cpus.list());
        return *shares;
    };
    std::vector<int> uncounted;
    for (auto& pool : pools)
        if (cores_each(pool) > 0)
            rest -= pool.cpus = cpus_at(divided(pool.slots, cores_each(pool)), 0, count_of(pool.slots));
        else if (!request_of_pool(pool)->keep_cpus)
            append(uncounted, pool.slots);
    const auto shares = uncounted.empty() ? CoreShares{} : divided(uncounted, std::nullopt);
    int first = 0;
    for (auto& pool : pools)
        if (cores_each(pool) == 0 && !request_of_pool(pool)->keep_cpus)
            pool.cpus = cpus_at(shares, std::exchange(first, first + count_of(pool.slots)), count_of(pool.slots));
    return pools;
}

/// The `nth` usable hardware thread of a core, counting round.
int thread_of(const Core& core, const CpuSet& usable, int nth = 0) {
    for (int cpu = core.cpus.first();; cpu = core.cpus.next(cpu))
        if (cpu >= 0 && usable.contains(cpu) && nth-- == 0) return cpu;
}

/// How far a job's ranks go beyond the cores that are local to their devices.
enum class CoreReach { local, sockets, all };

struct CoreUse {
    CoreReach reach = CoreReach::local;
    bool every_thread = false;  ///< Of each core.
};

bool uses_every_gpu(const Node& node, const Layout& layout) {
    auto used =
        concatenated(layout.slots, [&](const RankSlot& slot) { return layout.device_sets[slot.device_set].leaves; });
    sort_unique(used);
    return std::ranges::includes(used, driven_leaves(node));
}

CoreUse core_use(const Node& node, const Layout& layout, const Request& request) {
    // These say by themselves which cores a rank gets.
    if (request.cores_per_rank || request.one_of_many) return {CoreReach::local, request.smt};
    const bool has_node = request.parts == 1 && uses_every_gpu(node, layout);
    if (has_node && layout.has_only_rank) return {CoreReach::all, true};
    if (was_given_cpus(node)) return {CoreReach::all, request.smt || request.parts == 1};
    if (request.cpus || layout.is_at_home) return {CoreReach::all, request.smt};
    return {has_node ? CoreReach::sockets : CoreReach::local, request.smt};
}

/// The cores of one pool's slots.
class PoolDivision {
  public:
    PoolDivision(const Node& node, const Request& request, const Layout& layout, const CpuPool& pool)
        : node_(node),
          request_(request),
          usable_(pool.cpus),
          use_(core_use(node, layout, request)),
          workers_(request.ccl_cpus ? 0 : request.ccl_workers),
          slots_(pool.slots) {
        const auto small = std::stable_partition(
            slots_.begin(), slots_.end(), [&](int slot) { return !layout.groups[layout.slots[slot].group].cpu_only; });
        const std::vector large(slots_.begin(), small);
        const int small_cores = request.cpu_only_cores.value_or(1) + workers_;
        const int spare = static_cast<int>(slots_.end() - small) * small_cores;
        const int most_each = large.empty() ? 1
                              : spare == 0  ? count_of(node.cores)
                                            : (core_count(node, usable_) - spare) / count_of(large);
        const bool all_fit = spare == 0 || (most_each > 0 && core_count(node, usable_) >= spare);
        if (!all_fit && (request.cpu_only_cores || request.cores_per_rank))
            refuse("CPUs {} hold {}, too few for {} with {} and a core for each other rank; ask for fewer",
                   usable_.list(), counted(core_count(node, usable_), "core"),
                   counted(slots_.end() - small, "CPU-only rank"), counted(small_cores, "core"));
        auto claims = claims_at(node, layout, all_fit ? large : slots_);
        if (request.cores_per_rank && !claims.empty())
            claims = from_home(node, layout, slots_, usable_, claims, *request.cores_per_rank + workers_);
        if (!claims.empty()) divide(claims, all_fit && spare > 0 ? std::optional(most_each) : std::nullopt);
        const auto set_aside = all_fit ? take_last_free(spare) : std::vector<int>{};
        if (!claims.empty() && !request.fill) widen(claims, usable_ - cpus_of_cores(node, set_aside), layout);
        if (request.fill && !claims.empty() && !shares_.shared)
            add_idle_cores(node, usable_ - cpus_of_cores(node, set_aside), claims, workers_ + 1, shares_.cores);
        for (auto next = set_aside.begin(); next != set_aside.end(); next += small_cores)
            shares_.cores.emplace_back(next, next + small_cores);
    }

    [[nodiscard]] const CoreShares& shares() const { return shares_; }
    /// 0 where cores are shared.
    [[nodiscard]] std::optional<int> cores_each() const { return cores_each_; }

    void hand_out(std::vector<RankSlot>& slots) const {
        std::vector<int> users(node_.cores.size());
        for (int at = 0; at < count_of(slots_); ++at) {
            const auto& cores = shares_.cores[at];
            auto& slot = slots[slots_[at]];
            for (int i = 0; i < count_of(cores); ++i) {
                const auto& core = node_.cores[cores[i]];
                if (i >= count_of(cores) - workers_)
                    slot.ccl_cpus.insert(thread_of(core, usable_));
                else if (use_.every_thread && !shares_.shared)
                    slot.cpus |= core.cpus & usable_;
                else
                    slot.cpus.insert(thread_of(core, usable_, users[cores[i]]++));
            }
        }
    }

  private:
    void divide(const std::vector<CoreClaim>& claims, std::optional<int> at_most) {
        const auto typed = request_.cores_per_rank ? std::optional(*request_.cores_per_rank + workers_) : std::nullopt;
        auto divided = divide_cores(node_, usable_, claims, typed);
        if (divided && at_most && count_of(divided->cores[0]) > *at_most)
            divided = typed ? std::nullopt : divide_cores(node_, usable_, claims, at_most);
        if (!divided || (workers_ > 0 && (divided->shared || count_of(divided->cores[0]) <= workers_)))
            refuse("{} with {}{} do not fit: CPUs {} hold {} for each. Ask for fewer", counted(slots_.size(), "rank"),
                   typed ? fmt::format("--cores-per-rank {}", *typed - workers_) : "one core",
                   workers_ > 0 ? fmt::format(" and --ccl-workers {}", workers_) : "", usable_.list(),
                   counted(at_most.value_or(core_count(node_, usable_) / count_of(slots_)), "core"));
        shares_ = std::move(*divided);
        cores_each_ = shares_.shared ? 0 : count_of(shares_.cores[0]);
    }

    void widen(const std::vector<CoreClaim>& claims, const CpuSet& usable, const Layout& layout) {
        if (use_.reach == CoreReach::local) return;
        auto wider = use_.reach == CoreReach::all ? over_all_cores(node_, usable, claims, shares_)
                                                  : over_sockets(node_, usable, claims, shares_);
        const auto spans_numa = [&](const auto& cores) {
            return defeats_numa_policy(node_, cpus_of_cores(node_, cores));
        };
        if (layout.within_numa && !layout.has_only_rank && std::ranges::any_of(wider.cores, spans_numa)) return;
        shares_ = std::move(wider);
    }

    [[nodiscard]] std::vector<int> take_last_free(int count) const {
        std::vector<int> free;
        for (int core = count_of(node_.cores) - 1; count_of(free) < count; --core) {
            const auto has_it = [&](const std::vector<int>& own) { return holds(own, core); };
            if (node_.cores[core].cpus.intersects(usable_) && std::ranges::none_of(shares_.cores, has_it))
                free.insert(free.begin(), core);
        }
        return free;
    }

    const Node& node_;
    const Request& request_;
    const CpuSet& usable_;
    CoreUse use_;
    int workers_;
    std::vector<int> slots_;  // The CPU-only ones last.
    CoreShares shares_;
    std::optional<int> cores_each_;
};

void note_cores(const CoreShares& shares, Notes& notes) {
    if (shares.shared) add_once(notes, "there are more ranks than cores, so some ranks share a core");
    if (shares.far) add_once(notes, far_cores_note);
    if (shares.cores.size() == 1) return;
    if (shares.of_two_kinds)
        add_once(notes,
                 "this job has performance and efficiency cores, and every rank gets as many of each kind; --cpus "
                 "keeps to one");
    if (shares.unlike)
        add_once(notes,
                 "there are too few performance and efficiency cores for all ranks to get the same kinds, so some will "
                 "be slower; --cpus keeps to one");
}

void give_listed_workers(const Node& node, const Request& request, const CpuPool& pool, CpuSet& taken, Layout& layout) {
    const auto usable = pool.worker_cpus - taken;
    const int workers = workers_per_rank(request);
    const auto divided =
        usable.empty() ? std::nullopt : CoreDivider(node, usable, claims_at(node, layout, pool.slots)).exactly(workers);
    if (!divided)
        refuse("--ccl-cpus {} lacks {} for each of {}; list more", request.ccl_cpus.value_or(usable).list(),
               counted(workers, "free core"), counted(pool.slots.size(), "rank"));
    for (int at = 0; at < count_of(pool.slots); ++at)
        for (const int core : divided->cores[at]) {
            layout.slots[pool.slots[at]].ccl_cpus.insert(thread_of(node.cores[core], usable));
            taken |= node.cores[core].cpus;
        }
    if (divided->far)
        layout.notes.emplace_back("too few of --ccl-cpus are near the ranks' devices, so some workers are far");
}

}  // namespace

int workers_per_rank(const Request& request) { return std::max(request.ccl_workers, request.ccl_cpus ? 1 : 0); }

Layout with_cpus(const Node& node, Layout layout) {
    layout.fewest_cores = count_of(node.cores);
    CpuSet worker_cores;
    std::vector<CpuPool> pools;
    for (const auto& whole : cpu_pools_of(node, layout)) append(pools, split_by_request(node, layout, whole));
    for (const auto& pool : pools) {
        const auto& request = request_at(layout, pool.slots[0]);
        if (!request.keep_cpus) {
            const PoolDivision division(node, request, layout, pool);
            division.hand_out(layout.slots);
            note_cores(division.shares(), layout.notes);
            layout.fewest_cores = std::min(layout.fewest_cores, division.cores_each().value_or(layout.fewest_cores));
        }
        if (request.ccl_cpus) give_listed_workers(node, request, pool, worker_cores, layout);
    }
    return layout;
}

}  // namespace tilebind
