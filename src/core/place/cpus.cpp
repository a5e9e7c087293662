#include "place/cpus.hpp"

#include "base/text.hpp"
#include "node/locality.hpp"
#include "node/nics.hpp"
#include "options/request.hpp"
#include "place/cpu_pools.hpp"
#include "place/fill.hpp"
#include "place/home_cores.hpp"
#include "place/wider_cores.hpp"

namespace tilebind {
namespace {

/// The `nth` usable hardware thread of a core, counting round.
int thread_of(const Core& core, const CpuSet& usable, int nth = 0) {
    const auto threads = (core.cpus & usable).members();
    return threads[nth % threads.size()];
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
///
/// Ranks with a GPU get equal numbers of cores near it, and then more from further away as `CoreUse` allows. CPU-only
/// ranks get a few each of the last that are free. With 4 ranks on GPUs and 2 without on 34 cores, the first get 8
/// each and the others one. If the cores are too few for that, all ranks count alike.
class PoolDivision {
  public:
    PoolDivision(const Node& node, const Request& request, const Layout& layout, const CpuPool& pool)
        : node_(node),
          request_(request),
          usable_(pool.cpus),
          use_(core_use(node, layout, request)),
          workers_(request.ccl_cpus ? 0 : request.ccl_workers) {
        auto main_slots = filtered(pool.slots, [&](int slot) { return !layout.group_of(slot).cpu_only; });
        const auto small_slots = filtered(pool.slots, [&](int slot) { return layout.group_of(slot).cpu_only; });
        slots_ = main_slots;
        append(slots_, small_slots);

        const int small_share = request.cpu_only_cores.value_or(1) + workers_;
        int small_cores = count_of(small_slots) * small_share;
        if (small_cores > 0 && core_count(node, usable_) < small_cores + count_of(main_slots)) {
            require_uncounted_cores(count_of(small_slots), small_share);
            main_slots = slots_;
            small_cores = 0;
        }

        const auto claims = claims_for(layout, main_slots);
        if (!claims.empty()) divide(claims, most_beside(small_cores, count_of(main_slots)));
        const auto set_aside = last_free_cores(small_cores);
        if (!claims.empty()) add_further_cores(claims, usable_ - cpus_of_cores(node, set_aside), layout);
        for (auto next = set_aside.begin(); next != set_aside.end(); next += small_share)
            shares_.cores.emplace_back(next, next + small_share);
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
                    slot.cpus.insert(thread_of(core, usable_, users[cores[i]]));
                ++users[cores[i]];
            }
        }
    }

  private:
    void require_uncounted_cores(int small_ranks, int small_share) const {
        if (request_.cpu_only_cores || request_.cores_per_rank)
            refuse("CPUs {} hold {}, too few for {} with {} and a core for each other rank; ask for fewer",
                   usable_.list(), counted(core_count(node_, usable_), "core"), counted(small_ranks, "CPU-only rank"),
                   counted(small_share, "core"));
    }

    [[nodiscard]] std::vector<CoreClaim> claims_for(const Layout& layout, const std::vector<int>& slots) const {
        auto claims = claims_of_slots(node_, layout, slots);
        if (claims.empty() || !request_.cores_per_rank) return claims;
        return from_home(node_, layout, slots_, usable_, claims, *request_.cores_per_rank + workers_);
    }

    /// How many cores each of `ranks` can have if some are set aside. Empty if none are.
    [[nodiscard]] std::optional<int> most_beside(int set_aside, int ranks) const {
        if (set_aside == 0) return std::nullopt;
        return (core_count(node_, usable_) - set_aside) / ranks;
    }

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

    void add_further_cores(const std::vector<CoreClaim>& claims, const CpuSet& usable, const Layout& layout) {
        if (request_.fill) {
            if (!shares_.shared) add_idle_cores(node_, usable, claims, workers_ + 1, shares_.cores);
            return;
        }
        if (use_.reach == CoreReach::local) return;
        auto wider = use_.reach == CoreReach::all ? over_all_cores(node_, usable, claims, shares_)
                                                  : over_sockets(node_, usable, claims, shares_);
        const auto spans_numa = [&](const auto& cores) {
            return defeats_numa_policy(node_, cpus_of_cores(node_, cores));
        };
        if (layout.within_numa && !layout.has_only_rank && std::ranges::any_of(wider.cores, spans_numa)) return;
        shares_ = std::move(wider);
    }

    [[nodiscard]] std::vector<int> last_free_cores(int count) const {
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
    const auto divided = usable.empty()
                             ? std::nullopt
                             : CoreDivider(node, usable, claims_of_slots(node, layout, pool.slots)).exactly(workers);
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

Layout with_cpus(const Node& node, Layout layout) {
    layout.fewest_cores = count_of(node.cores);
    CpuSet worker_cores;
    for (const auto& pool : cpu_pools_of(node, layout)) {
        const auto& request = request_of(layout, pool);
        if (!request.keep_cpus) {
            const PoolDivision division(node, request, layout, pool);
            division.hand_out(layout.slots);
            note_cores(division.shares(), layout.notes);
            if (division.shares().far) layout.has_far_cores = true;
            layout.fewest_cores = std::min(layout.fewest_cores, division.cores_each().value_or(layout.fewest_cores));
        }
        if (request.ccl_cpus) give_listed_workers(node, request, pool, worker_cores, layout);
    }
    return layout;
}

}  // namespace tilebind
