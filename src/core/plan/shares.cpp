#include "plan/shares.hpp"

#include <map>

#include "base/text.hpp"
#include "plan/cpus.hpp"
#include "plan/growth.hpp"
#include "plan/memory.hpp"
#include "plan/network.hpp"
#include "plan/remarks.hpp"
#include "plan/threads.hpp"
#include "plan/variables.hpp"
#include "plan/visibility.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

void give_memory(const Node& node, const Request& request, const Layout& layout, Plan& plan) {
    const auto is_fast = [&](const Memory& one) {
        return one.kind == MemoryKind::hbm && node.allowed_memory.contains(one.id);
    };
    if (request.memory == MemoryPolicy::prefer_hbm && std::ranges::none_of(node.memories, is_fast))
        plan.notes.emplace_back(
            "this job has no high-bandwidth memory, so --mem prefer-hbm prefers ordinary local memory");
    Bitmap memory;
    CpuSet within_previous;
    for (auto& share : plan.ranks) {
        // Neighbouring ranks mostly lie within one NUMA node, which then needs no search.
        const auto& near =
            request.keep_cpus ? layout.device_sets[layout.slots[share.rank].device_set].local : share.cpus;
        if (!within_previous.contains(near)) {
            memory = nearest_memory(node, near, request.memory);
            within_previous = sole_locality(node, memory);
        }
        share.memory = memory;
        share.memory_policy = request.memory;
    }
    const auto has_several = [](const Share& share) { return share.memory.size() > 1; };
    if (request.memory == MemoryPolicy::interleave && node.allowed_memory.size() > 1 &&
        std::ranges::none_of(plan.ranks, has_several))
        plan.notes.emplace_back(
            "each rank lies within one NUMA node, so --mem interleave has nothing to spread over; for all nodes, put "
            "`numactl --interleave=all` before the program");
}

/// oneCCL takes one list for the node and picks each local rank's entries from it. Where the entries of a rank are not
/// known, or are not as many, others only keep its place.
void export_workers(int workers, int ranks, std::vector<Share>& shares) {
    const auto has_as_many = [&](const Share& share) { return share.ccl_cpus.size() == workers; };
    const auto filler = std::ranges::find_if(shares, has_as_many);
    if (workers == 0 || filler == shares.end()) return;
    std::vector<int> cpus;
    for (int rank = 0; rank < std::max(ranks, count_of(shares)); ++rank)
        append(cpus,
               (rank < count_of(shares) && has_as_many(shares[rank]) ? shares[rank] : *filler).ccl_cpus.members());
    const auto list = joined(cpus, ",");
    for (auto& share : shares) {
        share.env.emplace_back("CCL_WORKER_COUNT", std::to_string(workers));
        share.env.emplace_back("CCL_WORKER_AFFINITY", list);
    }
}

void name_devices(const Environment& environment, const Request& request, bool is_masked, std::vector<Share>& shares) {
    std::map<DeviceId, int> sharing;
    std::map<DeviceId, int> earlier;
    for (const auto& share : shares)
        if (!share.devices.empty()) ++sharing[share.devices[0]];
    for (auto& share : shares) {
        if (share.devices.empty()) continue;
        const int place = earlier[share.devices[0]]++;
        const auto indices = std::ranges::find(share.env, variable::assigned_indices, &Variables::value_type::first);
        if (indices == share.env.end()) continue;
        const DeviceFacts facts{environment,
                                indices->second,
                                is_masked,
                                request.see != See::own,
                                shares.size() > 1 || request.ranks > 1,
                                place,
                                sharing[share.devices[0]]};
        for (const auto& row : binding_variables()) {
            auto value = row.derive != nullptr ? row.derive(row.name, facts) : "";
            if (value.empty()) continue;
            share.env.emplace_back(row.name, std::move(value));
            if (!environment.has(row.name)) share.defaults.emplace_back(row.name);
        }
    }
}

/// Whether no other job can be using a GPU of the node, and with it a spare NIC.
bool has_whole_node(const Node& node, const Layout& layout) {
    auto others = node.without_integrated(node.leaves());
    std::erase_if(others, [&](DeviceId leaf) { return node.access(leaf) == Access::no_driver; });
    for (const auto& group : layout.groups) {
        if (group.request->parts > 1) return false;
        for (const auto& unit : group.units)
            std::erase_if(others, [&](DeviceId leaf) { return holds(unit.leaves, leaf); });
    }
    return others.empty();
}

}  // namespace

Plan plan_of(const Node& node, const Environment& environment, const View& inherited, const Request& request,
             Layout layout, Focus focus) {
    if (!focus.real_rank) {
        layout = with_grown_shares(node, threads_to_hold(node, environment, request), std::move(layout));
        layout = with_shared_cores(node, std::move(layout));
    }
    if (auto& slot = layout.slots.front(); layout.has_only_rank && !layout.pins.empty() &&
                                           slot.cpus.contains(node.allowed_cpus) && layout.pins[0].contains(slot.cpus))
        slot.kept = true;
    Plan plan{std::vector<Share>(layout.slots.size()), std::move(layout.notes)};
    // Each group has said what it found.
    for (auto note = plan.notes.begin(); note != plan.notes.end(); ++note)
        plan.notes.erase(std::remove(note + 1, plan.notes.end(), *note), plan.notes.end());
    auto variables = device_variables(node, environment, inherited, request, layout, focus.slot, plan.notes);
    if (!focus.real_rank) {
        add_remarks(node, request, layout, plan);
    } else if (layout.slots.size() > 1) {
        // The rank has divided devices, but no cores.
        auto of_devices = request;
        of_devices.keep_cpus = true;
        add_remarks(node, of_devices, layout, plan);
        for (const auto& share : plan.ranks)
            std::erase_if(plan.notes, [&](const std::string& note) { return holds(share.notes, note); });
    }
    for (int rank = 0; rank < count_of(plan.ranks); ++rank) {
        auto& slot = layout.slots[rank];
        auto& share = plan.ranks[rank];
        share.rank = rank;
        share.devices = layout.device_sets[slot.device_set].devices;
        share.keep_cpus = request.keep_cpus || slot.kept;
        share.cpus = slot.cpus.empty() ? layout.groups[slot.group].cpus : std::move(slot.cpus);
        share.shares_cores = request.share_cores;
        share.ccl_cpus = std::move(slot.ccl_cpus);
        share.env = std::move(variables[rank]);
        if (request.see == See::by_rank)
            share.env.emplace_back("LOCAL_RANK", std::to_string(focus.real_rank.value_or(rank)));
    }
    name_devices(environment, request, !request.keep_gpus && !layout.groups.front().keeps_view, plan.ranks);
    give_memory(node, request, layout, plan);
    give_thread_counts(node, environment, request, layout, focus.slot, plan);
    if (!request.keep_cpus) give_thread_places(node, environment, request, layout, focus.slot, plan);
    if (focus.real_rank) {
        plan.ranks = {plan.ranks[focus.slot.value_or(0)]};
        plan.ranks[0].rank = *focus.real_rank;
    }
    give_nics(node, environment, request, count_of(plan.ranks) >= request.ranks && has_whole_node(node, layout),
              plan.ranks, plan.notes);
    export_workers(workers_per_rank(request), request.ranks, plan.ranks);
    return plan;
}

}  // namespace tilebind
