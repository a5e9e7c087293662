// What a process's variables say about where it runs.
#include "audit/placement.hpp"

#include "base/text.hpp"
#include "decide/marks.hpp"
#include "node/device_names.hpp"
#include "node/nics.hpp"
#include "options/request.hpp"
#include "place/gpu_choice.hpp"
#include "plan/threads.hpp"
#include "probe/mps_daemon.hpp"
#include "programs/programs.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// This rank's entry of Cray MPICH's table "NIC:local ranks;...", as libfabric's name for it.
std::string cray_nic(const Environment& environment, int local_rank) try {
    if (environment.get("MPICH_OFI_NIC_POLICY") != "USER") return "";
    for (const auto entry : split_nonempty(environment.get("MPICH_OFI_NIC_MAPPING").value_or(""), ';'))
        if (const auto parts = split(entry, ':'); parts.size() == 2 && Bitmap::parse(parts[1]).contains(local_rank))
            return fmt::format("cxi{}", trim(parts[0]));
    return "";
} catch (const Error&) {
    return "";
}

/// The ports that a list of "device" or "device:port" names.
std::vector<std::string> ports_in(const Node& node, std::string_view list) {
    const auto entries = split_nonempty(list, ',');
    std::vector<std::string> names;
    for (const auto& nic : node.nics)
        if (!nic.device.empty() && (holds(entries, nic.device) || holds(entries, port_name(nic))))
            names.push_back(nic.name);
    return names;
}

}  // namespace

std::string named_nics(const Node& node, const Environment& environment, std::optional<int> local_rank) {
    const auto value = [&](const char* name) { return environment.get(name).value_or(""); };
    auto names = ports_in(node, local_rank ? cray_nic(environment, *local_rank) : "");
    for (const char* name : {"FI_CXI_DEVICE_NAME", "FI_EFA_IFACE", "UCX_NET_DEVICES", "FI_VERBS_DEVICE_NAME"})
        if (names.empty()) names = ports_in(node, value(name));
    if (names.empty()) names = ports_in(node, fmt::format("hfi1_{}", value("FI_OPX_HFI_SELECT")));
    // NCCL's list starts with "=" for whole names, and with "^" to exclude.
    if (names.empty() && !holds(value("NCCL_IB_HCA"), '^')) names = ports_in(node, without(value("NCCL_IB_HCA"), "="));
    if (!names.empty()) return joined(names, ",");
    return std::string(environment.get("TILEBIND_NICS").value_or(value(variable::assigned_nic)));
}

Placement placement_under(const Node& node, const Environment& environment) {
    Placement placement;
    const auto seen = view(node, environment);
    if (seen.devices_known && seen.unresolved.empty()) placement.visible = visible_leaves(seen);
    placement.roots = count_of(seen.devices);
    const auto listed = [&](const char* name) {
        return parse_device_names(node, environment.get(name).value_or("")).value_or(std::vector<DeviceId>{});
    };
    placement.assigned = listed(variable::assigned_devices);
    const auto options = request_of(mark_in(environment).options);
    // A later mask can have overruled what tilebind assigned. Under --mps the numbers count among the daemon's GPUs.
    const bool is_overruled =
        std::ranges::any_of(placement.assigned, [&](DeviceId id) { return find_device(seen, id) == nullptr; });
    if (is_overruled && options.mps && seen.devices.size() == placement.assigned.size())
        placement.visible = placement.assigned;
    else if (is_overruled)
        placement.assigned.clear();
    placement.cpu_only = environment.get(variable::assigned_devices) == "none";
    placement.planned = placement.cpu_only || !placement.assigned.empty();
    if (!placement.assigned.empty()) placement.job_devices = listed(variable::job_devices);
    placement.denied = filtered(node.leaves(), [&](DeviceId leaf) { return node.access(leaf) == Access::denied; });
    placement.uses_oneccl = is_set_up_for_oneccl(environment, placement.planned);
    placement.nic = named_nics(node, environment, {});
    placement.uses_mps = environment.has(mps_pipe_variable) || options.mps;
    placement.shares_cores = options.share_cores;
    placement.nic_by_numa = has_numa_nic_policy(environment);
    if (const auto pool = largest_pool(environment)) {
        placement.threads = pool->threads;
        placement.thread_variable = pool->variable;
    }
    return placement;
}

void apply_numbers(const Node& node, const Environment& environment, const std::vector<int>& numbers,
                   Placement& placement) {
    if (!placement.visible || placement.cpu_only) return;
    const auto seen = view(node, environment);
    const auto gpus = numbered_gpus(seen);
    // With one root, a plan may have named a part of it.
    if (gpus.empty() || (gpus.size() == 1 && numbers == std::vector{0} && !placement.assigned.empty())) return;
    if (const int last = *std::ranges::max_element(numbers); last >= count_of(gpus)) {
        placement.missing_device = last;
        placement.assigned.clear();
    } else if (seen.order_known || gpus.size() == 1) {
        placement.assigned = transformed(numbers, [&](int number) { return gpus[number]->id.value_or(DeviceId{}); });
    }
}

void apply_choice(const Node& node, const Environment& environment, GpuChoice choice, int local_rank, int ranks,
                  Placement& placement) {
    const int seen = count_of(numbered_gpus(view(node, environment)));
    if (seen > 0 && local_rank < ranks)
        apply_numbers(node, environment, {chosen_number({choice}, seen, local_rank, ranks)}, placement);
}

std::vector<Placement> placements_of(const Node& node, const Environment& environment, const Plan& plan) {
    std::vector<Placement> placements;
    for (const auto& share : plan.ranks) {
        auto& placement = placements.emplace_back(placement_under(node, environment.with(share.env)));
        placement.rank = share.rank;
        placement.shares_cores = share.shares_cores;
        if (!share.keep_cpus) placement.cpus = share.cpus | share.ccl_cpus;
        if (share.binds_memory()) placement.bound_memory = share.memory;
    }
    return placements;
}

}  // namespace tilebind
