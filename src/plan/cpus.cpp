#include "plan/cpus.hpp"

#include "base/text.hpp"

namespace tilebind {
namespace {

/// The `nth` usable hardware thread of a core, counting round.
int thread_of(const Core& core, const CpuSet& usable, int nth = 0) {
    for (int cpu = core.cpus.first();; cpu = core.cpus.next(cpu))
        if (cpu >= 0 && usable.contains(cpu) && nth-- == 0) return cpu;
}

void give_cores(const Node& node, const Request& request, const std::vector<CoreClaim>& claims, Layout& layout) {
    const auto& usable = layout.groups.front().cpus;
    const int workers = request.ccl_cpus ? 0 : request.ccl_workers;
    const CoreDivider divider(node, usable, claims);
    const auto divided =
        request.cores_per_rank ? divider.exactly(*request.cores_per_rank + workers) : divider.as_many_as_fit();
    if (!divided || (workers > 0 && (divided->shared || count_of(divided->cores[0]) <= workers))) {
        const auto most = divider.as_many_as_fit();
        refuse("{} with {}{} do not fit: near their devices, CPUs {} hold {} for each. Ask for fewer",
               counted(layout.seats.size(), "rank"),
               request.cores_per_rank ? fmt::format("--cores-per-rank {}", *request.cores_per_rank) : "one core",
               workers > 0 ? fmt::format(" and --ccl-workers {}", workers) : "", usable.list(),
               counted(most.shared ? 0 : most.cores[0].size(), "core"));
    }
    if (divided->shared)
        layout.notes.emplace_back("there are more ranks than cores near their devices, so some ranks share a core");
    if (divided->far)
        layout.notes.emplace_back(
            "too few of this job's cores are local to its devices, so the nearest others are used");
    std::vector<int> users(node.cores.size());
    for (int index = 0; index < count_of(layout.seats); ++index) {
        const auto& cores = divided->cores[index];
        auto& seat = layout.seats[index];
        for (int i = 0; i < count_of(cores); ++i) {
            const auto& core = node.cores[cores[i]];
            if (i >= count_of(cores) - workers)
                seat.ccl_cpus.insert(thread_of(core, usable));
            else if (request.smt && !divided->shared)
                seat.cpus |= core.cpus & usable;
            else
                seat.cpus.insert(thread_of(core, usable, users[cores[i]]++));
        }
    }
}

void give_listed_workers(const Node& node, const Request& request, const std::vector<CoreClaim>& claims,
                         Layout& layout) {
    const auto& usable = layout.groups.front().worker_cpus;
    const int workers = workers_per_rank(request);
    const auto divided = usable.empty() ? std::nullopt : CoreDivider(node, usable, claims).exactly(workers);
    if (!divided)
        refuse("--ccl-cpus {} lacks {} near each of {}; list more", request.ccl_cpus.value_or(usable).list(),
               counted(workers, "free core"), counted(layout.seats.size(), "rank"));
    for (int index = 0; index < count_of(layout.seats); ++index)
        for (const int core : divided->cores[index])
            layout.seats[index].ccl_cpus.insert(thread_of(node.cores[core], usable));
}

}  // namespace

int workers_per_rank(const Request& request) { return std::max(request.ccl_workers, request.ccl_cpus ? 1 : 0); }

Layout with_cpus(const Node& node, const Request& request, Layout layout) {
    std::vector<int> assigned;
    for (const auto& seat : layout.seats) assigned.push_back(seat.bundle);
    const auto claims = claims_of(layout.bundles, assigned);
    if (!request.keep_cpus) give_cores(node, request, claims, layout);
    if (request.ccl_cpus) give_listed_workers(node, request, claims, layout);
    return layout;
}

}  // namespace tilebind
