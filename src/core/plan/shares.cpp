#include "plan/shares.hpp"

#include <map>

#include "base/text.hpp"
#include "options/request.hpp"
#include "place/memory.hpp"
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
        const auto& near = request.keep_cpus ? layout.devices_of(share.rank).local : share.cpus;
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

/// glibc maps each large block afresh and returns it when it is freed, so a program that allocates in every step pays
/// for every page again. These make it use its heap for all blocks, and never shrink that.
void keep_heap(std::vector<Share>& shares) {
    constexpr const char* a_tebibyte = "1099511627776";
    for (auto& share : shares) {
        share.env.emplace_back(variable::most_mappings, "0");
        share.env.emplace_back(variable::trim_threshold, a_tebibyte);
        share.defaults.insert(share.defaults.end(), {variable::most_mappings, variable::trim_threshold});
    }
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

/// What the variables of other libraries, such as OMP_DEFAULT_DEVICE, say of each rank's device.
void derive_device_variables(const Environment& environment, const Request& request, bool is_masked,
                             std::vector<Share>& shares) {
    std::map<DeviceId, int> sharing;
    for (const auto& share : shares)
        if (!share.devices.empty()) ++sharing[share.devices[0]];
    std::map<DeviceId, int> seen_so_far;
    for (auto& share : shares) {
        if (share.devices.empty()) continue;
        const auto device = share.devices[0];
        ++seen_so_far[device];
        if (!sets(share.env, variable::assigned_devices)) continue;
        const DeviceFacts facts{.inherited = environment,
                                .indices = value_in(share.env, variable::assigned_indices),
                                .is_masked = is_masked,
                                .sees_others = request.see_or_own() != See::own,
                                .has_peers = shares.size() > 1 || request.ranks > 1,
                                .place = seen_so_far[device] - 1,
                                .sharing = sharing[device]};
        for (const auto& row : binding_variables()) {
            auto value = row.derive != nullptr ? row.derive(row.name, facts) : "";
            if (value.empty()) continue;
            share.env.emplace_back(row.name, std::move(value));
            if (!environment.has(row.name)) share.defaults.emplace_back(row.name);
        }
    }
}

void give_device_variables(const JobPlacement& placement, const Environment& environment, const View& inherited,
                           const Recipient& recipient, Plan& plan) {
    const auto& request = placement.request;
    auto variables = device_variables(placement, environment, inherited, recipient, plan.notes);
    for (auto& share : plan.ranks) {
        share.env = std::move(variables[share.rank]);
        if (request.see == See::by_rank && recipient.takes_local_rank)
            share.env.emplace_back("LOCAL_RANK", std::to_string(recipient.lone_rank.value_or(share.rank)));
    }
    const bool is_masked = recipient.takes_masks && !request.keep_gpus && !placement.layout.groups.front().keeps_view;
    derive_device_variables(environment, request, is_masked, plan.ranks);
}

/// With devices and CPUs, and nothing else yet.
Plan bare_shares(const Request& request, const Layout& layout) {
    Plan plan{std::vector<Share>(layout.slots.size()), {}};
    // Each group has said what it found.
    for (const auto& note : layout.notes) add_once(plan.notes, note);
    for (int rank = 0; rank < count_of(plan.ranks); ++rank) {
        const auto& slot = layout.slots[rank];
        auto& share = plan.ranks[rank];
        share.rank = rank;
        share.devices = layout.devices_of(rank).devices;
        share.keep_cpus = request.keep_cpus || slot.kept;
        share.cpus = slot.cpus.empty() ? layout.group_of(rank).cpus : slot.cpus;
        share.shares_cores = request.share_cores;
        share.ccl_cpus = slot.ccl_cpus;
    }
    return plan;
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

Plan shares_of(const JobPlacement& placement, const Environment& environment, const View& inherited,
               const Recipient& recipient) {
    const auto& node = placement.node;
    const auto& layout = placement.layout;
    const auto& request = placement.request;
    auto plan = bare_shares(request, layout);
    note_far_cores(layout, recipient, plan.notes);
    if (recipient.takes_device_variables) give_device_variables(placement, environment, inherited, recipient, plan);
    add_remarks(placement, recipient, plan);
    give_memory(node, request, layout, plan);
    if (request.keep_heap) keep_heap(plan.ranks);
    give_thread_counts(placement, environment, recipient, plan);
    if (!request.keep_cpus) give_thread_places(placement, environment, recipient, plan);
    if (recipient.lone_rank) {
        // The other slots only served to divide the devices.
        plan.ranks = {plan.ranks[recipient.slot.value_or(0)]};
        plan.ranks[0].rank = *recipient.lone_rank;
    }
    const bool may_take_spare_nics = count_of(plan.ranks) >= request.ranks && has_whole_node(node, layout);
    give_nics(node, environment, request, may_take_spare_nics, plan.ranks, plan.notes);
    export_workers(workers_per_rank(request), request.ranks, plan.ranks);
    return plan;
}

}  // namespace tilebind
