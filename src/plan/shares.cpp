#include "plan/shares.hpp"

#include "base/text.hpp"
#include "plan/cpus.hpp"
#include "plan/memory.hpp"
#include "plan/network.hpp"
#include "plan/visibility.hpp"

namespace tilebind {
namespace {

void give_memory(const Node& node, const Request& request, const Layout& layout, Plan& plan) {
    const auto is_fast = [&](const Memory& one) {
        return one.kind == MemoryKind::hbm && node.allowed_memory.contains(one.id);
    };
    if (request.memory == MemoryPolicy::prefer_hbm && std::none_of(node.memories.begin(), node.memories.end(), is_fast))
        plan.notes.emplace_back(
            "this job has no high-bandwidth memory, so --mem prefer-hbm prefers ordinary local memory");
    Bitmap memory;
    CpuSet within_previous;
    for (auto& share : plan.ranks) {
        // Neighbouring ranks mostly lie within one NUMA node, which then needs no search.
        const auto& near = request.keep_cpus ? layout.bundles[layout.seats[share.rank].bundle].local : share.cpus;
        if (!within_previous.contains(near)) {
            memory = nearest_memory(node, near, request.memory);
            within_previous = sole_locality(node, memory);
        }
        share.memory = memory;
        share.memory_policy = request.memory;
    }
}

/// oneCCL takes one list for the node and picks each local rank's entries from it.
void export_workers(int workers, std::vector<Share>& shares) {
    if (workers == 0) return;
    std::vector<int> cpus;
    for (const auto& share : shares)
        for (const int cpu : share.ccl_cpus.members()) cpus.push_back(cpu);
    const auto list = fmt::format("{}", fmt::join(cpus, ","));
    for (auto& share : shares) {
        share.env.emplace_back("CCL_WORKER_COUNT", std::to_string(workers));
        share.env.emplace_back("CCL_WORKER_AFFINITY", list);
    }
}

}  // namespace

Plan plan_of(const Node& node, const Environment& environment, const View& inherited, const Request& request,
             Layout layout) {
    Plan plan{std::vector<Share>(layout.seats.size()), std::move(layout.notes)};
    const auto variables = device_variables(node, environment, inherited, request, layout, plan.notes);
    const bool set_threads = !request.keep_cpus && environment.get("OMP_NUM_THREADS").value_or("").empty();
    constexpr std::size_t later_variables = 6;
    for (int rank = 0; rank < count_of(plan.ranks); ++rank) {
        auto& seat = layout.seats[rank];
        auto& share = plan.ranks[rank];
        share.rank = rank;
        share.devices = layout.bundles[seat.bundle].devices;
        share.keep_cpus = request.keep_cpus;
        share.cpus = request.keep_cpus ? layout.groups[seat.group].cpus : std::move(seat.cpus);
        share.ccl_cpus = std::move(seat.ccl_cpus);
        share.env.reserve(variables[seat.bundle].size() + later_variables);
        share.env = variables[seat.bundle];
        if (!set_threads) continue;
        share.env.emplace_back("OMP_NUM_THREADS", std::to_string(share.cpus.size()));
        share.defaults.emplace_back("OMP_NUM_THREADS");
    }
    give_memory(node, request, layout, plan);
    give_nics(node, environment, request, plan.ranks, plan.notes);
    export_workers(workers_per_rank(request), plan.ranks);
    return plan;
}

}  // namespace tilebind
