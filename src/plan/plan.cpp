#include "tilebind/plan.hpp"

#include "base/text.hpp"
#include "node/max_series.hpp"
#include "plan/cores.hpp"
#include "plan/devices.hpp"
#include "plan/memory.hpp"
#include "plan/network.hpp"
#include "plan/parts.hpp"
#include "plan/visibility.hpp"
#include "tilebind/limits.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// Works on ranks in device order, and numbers them only at the end.
class Planner {
  public:
    Planner(const Node& node, const Environment& environment, Request request)
        : node_(node), environment_(environment), request_(std::move(request)), inherited_(view(node, environment)) {}

    Plan make() {
        find_usable_cpus();
        find_bundles();
        assigned_ = spread_ranks(node_, bundles_, request_.ranks, usable_);
        const auto claims = claims_of(bundles_, assigned_);
        shares_.resize(request_.ranks);
        if (!request_.keep_cpus) give_cores(claims);
        if (request_.ccl_cpus) give_listed_workers(claims);
        give_devices_and_memory();
        number_ranks();
        give_nics(node_, environment_, request_, shares_, notes_);
        export_workers();
        return {std::move(shares_), std::move(notes_)};
    }

  private:
    [[nodiscard]] bool has_gpus() const { return !bundles_.front().devices.empty(); }

    void require_present(const CpuSet& cpus, std::string_view option) const {
        if (cpus.empty() || node_.allowed_cpus.contains(cpus)) return;
        if (const auto absent = cpus - node_.cpus(); !absent.empty())
            refuse("{} {} names CPU {}, which this node lacks; it has {}", option, cpus.list(), absent.list(),
                   node_.cpus().list());
    }

    CpuSet granted(const std::optional<CpuSet>& wanted, std::string_view option) {
        auto cpus = node_.allowed_cpus - node_.whole_cores(request_.reserve);
        if (!wanted) return cpus;
        require_present(*wanted, option);
        if (!wanted->intersects(node_.allowed_cpus))
            refuse("{} {} is outside this job's CPUs; choose among {}", option, wanted->list(),
                   node_.allowed_cpus.list());
        if (const auto outside = *wanted - node_.allowed_cpus; !outside.empty())
            notes_.push_back(
                fmt::format("{} names CPU {}, which this job may not use and no rank gets", option, outside.list()));
        return cpus & *wanted;
    }

    void find_usable_cpus() {
        require_present(request_.reserve, "--reserve");
        usable_ = granted(request_.cpus, "--cpus");
        if (request_.ccl_cpus) {
            worker_cpus_ = granted(request_.ccl_cpus, "--ccl-cpus");
            usable_ -= node_.whole_cores(worker_cpus_);
            request_.ccl_workers = std::max(request_.ccl_workers, 1);
        }
        if (usable_.empty())
            refuse("no CPU of {} is left after --reserve {} and --ccl-cpus {}; reserve fewer",
                   request_.cpus.value_or(node_.allowed_cpus).list(), shown(request_.reserve.list()),
                   shown(worker_cpus_.list()));
    }

    /// Empty on a node where the job has no GPU at all.
    std::vector<DeviceId> find_leaves() {
        if (node_.working_leaves().empty()) {
            const auto cause = why_no_device(node_, view(node_, {}));
            if (request_.per || request_.gpus || request_.gpus_per_rank)
                refuse("GPUs were asked for, but {}; drop --per, --gpus and --gpus-per-rank to bind cores alone",
                       cause);
            notes_.push_back(cause + "; binding cores only");
            return {};
        }
        require_parsed(inherited_);
        if (inherited_.devices.empty()) refuse("{}", why_no_device(node_, inherited_));
        if (!inherited_.devices_known) refuse("the job's GPUs cannot be known: {}", findings_in_words(inherited_));
        notes_.insert(notes_.end(), inherited_.notes.begin(), inherited_.notes.end());
        for (const auto& finding : inherited_.findings)
            if (finding.kind != "order_unknown") notes_.push_back(finding.text());
        return requested_leaves(node_, environment_, inherited_, request_);
    }

    void find_bundles() {
        const auto leaves = find_leaves();
        bundles_ = leaves.empty() ? std::vector{Bundle{{}, {}, usable_}}
                                  : single_bundles(node_, leaves, request_.per.value_or(Per::tile));
        if (request_.per == Per::slice) divide_into_slices();
        if (request_.parts > 1) keep_own_part();
        const auto devices = bundles_.size();
        const int each = request_.gpus_per_rank == all_gpus ? count_of(bundles_) : request_.gpus_per_rank.value_or(1);
        bundles_ = grouped_bundles(node_, bundles_, each);
        if (bundles_.empty())
            refuse("--gpus-per-rank {} is more than this job has of one vendor, among {}; ask for fewer, or for all",
                   each, counted(devices, "device"));
        if (request_.ranks == rank_per_device) {
            if (!has_gpus())
                refuse(
                    "the number of ranks on this node is unknown, and there is no GPU to count; give it, as in -n 2");
            request_.ranks = count_of(bundles_);
        }
        if (request_.ranks * count_of(bundles_.front().leaves) > limits::assignments)
            refuse("{} ranks with {} devices each is past the limit of {} in all; lower --gpus-per-rank",
                   request_.ranks, bundles_.front().leaves.size(), limits::assignments);
        note_fenced_peers(leaves);
    }

    void note_fenced_peers(const std::vector<DeviceId>& leaves) {
        const auto denied = [](const Card& card) { return card.access == Access::denied; };
        if (request_.ranks > 1 && !leaves.empty() && leaves.front().card == leaves.back().card &&
            std::any_of(node_.cards.begin(), node_.cards.end(), denied))
            notes_.emplace_back(
                "this rank's cgroup opens one GPU only. If other ranks hold others, they are unreachable and GPU "
                "transfers between ranks fail; with Slurm, use --gpu-bind=none and let tilebind choose");
    }

    void divide_into_slices() {
        const auto inherited = slices_by_card(inherited_);
        const auto wanted = 1LL * request_.parts * request_.ranks * std::max(1, request_.gpus_per_rank.value_or(1));
        const int fewest = wanted > 0 && wanted <= 2 * count_of(bundles_) ? 2 : max_slices_per_tile;
        if (!request_.slices) request_.slices = inherited.empty() ? fewest : inherited.begin()->second;
        bundles_ = slice_bundles(node_, bundles_, *request_.slices);
    }

    void keep_own_part() {
        auto part = own_part(node_, bundles_, usable_, worker_cpus_, request_);
        if (part.shares_cores)
            notes_.push_back(fmt::format("there are too few cores for {} jobs, so some share one", request_.parts));
        bundles_ = std::move(part.bundles);
        usable_ = std::move(part.cpus);
        worker_cpus_ = std::move(part.worker_cpus);
    }

    /// The `nth` usable hardware thread of a core, counting round.
    [[nodiscard]] int thread_of(int core, const CpuSet& usable, int nth = 0) const {
        const auto& cpus = node_.cores[core].cpus;
        for (int cpu = cpus.first();; cpu = cpus.next(cpu))
            if (cpu >= 0 && usable.contains(cpu) && nth-- == 0) return cpu;
    }

    void give_cores(const std::vector<CoreClaim>& claims) {
        const int workers = request_.ccl_cpus ? 0 : request_.ccl_workers;
        const CoreDivider divider(node_, usable_, claims);
        const auto divided =
            request_.cores_per_rank ? divider.exactly(*request_.cores_per_rank + workers) : divider.as_many_as_fit();
        if (!divided || (workers > 0 && (divided->shared || count_of(divided->cores[0]) <= workers))) {
            const auto most = divider.as_many_as_fit();
            refuse("{} with {}{} do not fit: near their devices, CPUs {} hold {} for each. Ask for fewer",
                   counted(request_.ranks, "rank"),
                   request_.cores_per_rank ? fmt::format("--cores-per-rank {}", *request_.cores_per_rank) : "one core",
                   workers > 0 ? fmt::format(" and --ccl-workers {}", workers) : "", usable_.list(),
                   counted(most.shared ? 0 : most.cores[0].size(), "core"));
        }
        if (divided->shared)
            notes_.emplace_back("there are more ranks than cores near their devices, so some ranks share a core");
        if (divided->far)
            notes_.emplace_back("too few of this job's cores are local to its devices, so the nearest others are used");
        std::vector<int> users(node_.cores.size());
        for (int rank = 0; rank < request_.ranks; ++rank) {
            const auto& cores = divided->cores[rank];
            auto& share = shares_[rank];
            for (int i = 0; i < count_of(cores); ++i) {
                if (i >= count_of(cores) - workers)
                    share.ccl_cpus.insert(thread_of(cores[i], usable_));
                else if (request_.smt && !divided->shared)
                    share.cpus |= node_.cores[cores[i]].cpus & usable_;
                else
                    share.cpus.insert(thread_of(cores[i], usable_, users[cores[i]]++));
            }
        }
    }

    void give_listed_workers(const std::vector<CoreClaim>& claims) {
        const auto divided = worker_cpus_.empty()
                                 ? std::nullopt
                                 : CoreDivider(node_, worker_cpus_, claims).exactly(request_.ccl_workers);
        if (!divided)
            refuse("--ccl-cpus {} lacks {} near each of {}; list more", request_.ccl_cpus->list(),
                   counted(request_.ccl_workers, "free core"), counted(request_.ranks, "rank"));
        for (int rank = 0; rank < request_.ranks; ++rank)
            for (const int core : divided->cores[rank]) shares_[rank].ccl_cpus.insert(thread_of(core, worker_cpus_));
    }

    void give_devices_and_memory() {
        const auto variables =
            has_gpus() ? device_variables(node_, environment_, inherited_, request_, bundles_, assigned_, notes_)
                       : std::vector<Variables>(1);
        const auto is_fast = [&](const Memory& one) {
            return one.kind == MemoryKind::hbm && node_.allowed_memory.contains(one.id);
        };
        if (request_.memory == MemoryPolicy::prefer_hbm &&
            std::none_of(node_.memories.begin(), node_.memories.end(), is_fast))
            notes_.emplace_back(
                "this job has no high-bandwidth memory, so --mem prefer-hbm prefers ordinary local memory");
        const bool set_threads = !request_.keep_cpus && environment_.get("OMP_NUM_THREADS").value_or("").empty();
        constexpr std::size_t later_variables = 5;
        Bitmap memory;
        CpuSet within_previous;
        for (int rank = 0; rank < request_.ranks; ++rank) {
            auto& share = shares_[rank];
            const auto& bundle = bundles_[assigned_[rank]];
            share.devices = bundle.devices;
            share.keep_cpus = request_.keep_cpus;
            if (request_.keep_cpus) share.cpus = usable_;
            share.memory_policy = request_.memory;
            // Neighbouring ranks mostly lie within one NUMA node, which then needs no search.
            const auto& near = request_.keep_cpus ? bundle.local : share.cpus;
            if (!within_previous.contains(near)) {
                memory = nearest_memory(node_, near, request_.memory);
                within_previous = sole_locality(node_, memory);
            }
            share.memory = memory;
            share.env.reserve(variables[assigned_[rank]].size() + later_variables);
            share.env = variables[assigned_[rank]];
            if (!set_threads) continue;
            share.env.emplace_back("OMP_NUM_THREADS", std::to_string(share.cpus.size()));
            share.defaults.emplace_back("OMP_NUM_THREADS");
        }
    }

    void number_ranks() {
        std::vector<std::pair<int, int>> order;
        for (int rank = 0; rank < request_.ranks; ++rank) {
            const auto& cpus = request_.keep_cpus ? bundles_[assigned_[rank]].local : shares_[rank].cpus;
            order.emplace_back(request_.order == Order::cpu ? cpus.first() : 0, rank);
        }
        std::sort(order.begin(), order.end());
        std::vector<Share> shares;
        shares.reserve(order.size());
        for (int rank = 0; rank < request_.ranks; ++rank) {
            shares.push_back(std::move(shares_[order[rank].second]));
            shares.back().rank = rank;
        }
        shares_ = std::move(shares);
    }

    /// oneCCL takes one list for the node and picks each local rank's entries from it.
    void export_workers() {
        if (request_.ccl_workers == 0) return;
        std::vector<int> cpus;
        for (const auto& share : shares_)
            for (const int cpu : share.ccl_cpus.members()) cpus.push_back(cpu);
        const auto list = fmt::format("{}", fmt::join(cpus, ","));
        for (auto& share : shares_) {
            share.env.emplace_back("CCL_WORKER_COUNT", std::to_string(request_.ccl_workers));
            share.env.emplace_back("CCL_WORKER_AFFINITY", list);
        }
    }

    const Node& node_;
    const Environment& environment_;
    Request request_;
    View inherited_;
    CpuSet usable_;
    CpuSet worker_cpus_;
    std::vector<Bundle> bundles_;  // Without GPUs, one that has no device.
    std::vector<int> assigned_;
    std::vector<Share> shares_;
    std::vector<std::string> notes_;
};

}  // namespace

Plan plan(const Node& node, const Environment& environment, const Request& request) {
    validate(request);
    return Planner(node, environment, request).make();
}

}  // namespace tilebind
