#include "show/export.hpp"

#include "base/text.hpp"
#include "plan/variables.hpp"
#include "show/export_scripts.hpp"
#include "show/wrapper_script.hpp"
#include "view/runtimes.hpp"
#include "view/vendors.hpp"

namespace tilebind {
namespace {

bool has_mask(const Share& share) {
    return std::ranges::any_of(share.env, [](const auto& entry) { return is_mask(entry.first); });
}

/// The numbers in a rank's mask, for launchers whose flags take nothing else.
std::string mask_entries(const Node& node, const Share& share, std::string_view launcher) {
    const auto device = share.devices.front();
    auto mask = value_in(share.env, runtime_of(node.card(device).vendor).mask);
    if (mask.find_first_not_of("0123456789,") != std::string::npos || device.slice >= 0)
        refuse("{}'s flags cannot name {}; use --for shell", launcher, device.name());
    return mask;
}

/// Whether the launcher's GPU flag applies, noting what its flags lose.
bool binds_gpus(const Node& node, const Request& request, Plan& plan, std::string_view launcher) {
    const auto& first = plan.ranks.front();
    const auto cannot = [&](std::string_view what) {
        refuse("{}'s flags cannot carry {}; use --for shell", launcher, what);
    };
    if (!request.cpu_only.empty()) cannot("--cpu-only");
    if (request.threads != Threads::none) cannot("--threads");
    if (request.keep_heap) cannot("--keep-heap");
    if (request.num_threads.value_or(keep_threads) != keep_threads) cannot("--num-threads");
    if (request.memory == MemoryPolicy::interleave) cannot("--mem interleave");
    if (!first.devices.empty() && (request.see == See::job || request.see == See::by_rank))
        cannot(fmt::format("--see {}", name_of(request.see_or_own())));
    for (const auto& share : plan.ranks)
        if (value_in(share.env, "OMP_NUM_THREADS") != value_in(first.env, "OMP_NUM_THREADS"))
            cannot("a thread count for each of several unequal shares");
    for (const auto& share : plan.ranks)
        if (!share.devices.empty() && node.card(share.devices[0]).vendor != node.card(first.devices[0]).vendor)
            refuse("{}'s flags cannot name GPUs of several vendors; choose one with --gpus, or use --for shell",
                   launcher);
    const bool gpus = !first.devices.empty() && request.see_or_own() == See::own && has_mask(first);
    if (!first.nic.empty() || !first.ccl_cpus.empty() || (!gpus && !first.devices.empty()))
        plan.notes.push_back(
            fmt::format("{}'s flags carry no NIC, oneCCL workers or device index; --for shell carries all", launcher));
    return gpus;
}

std::vector<std::string> flag_variables(const Share& share) {
    std::vector<std::string> assignments;
    for (const char* name : {variable::hierarchy, variable::ze_pci_order, variable::cuda_order, "OMP_NUM_THREADS"})
        if (const auto value = value_in(share.env, name); !value.empty())
            assignments.push_back(fmt::format("{}={}", name, value));
    return assignments;
}

std::string slurm_flags(const Node& node, const Environment& environment, const Request& request, Plan& plan) {
    const auto& first = plan.ranks.front();
    auto flags = fmt::format("--ntasks-per-node={}", plan.ranks.size());
    // Slurm binds only to CPUs that the job holds, and numbers only the GPUs that it holds.
    if (!first.keep_cpus) flags += fmt::format(" --mincpus={}", node.allowed_cpus.size());
    if (!first.devices.empty())
        flags +=
            fmt::format(" --gpus-per-node={}",
                        view(node, {{variable::hierarchy, value_in(first.env, variable::hierarchy)}}).devices.size());
    if (!first.keep_cpus)
        flags +=
            " --cpu-bind=mask_cpu:" + joined(plan.ranks, ",", [](const Share& share) { return share.cpus.mask(); });
    if (binds_gpus(node, request, plan, "Slurm")) {
        const auto gpus = [&](const Share& share) { return Bitmap::parse(mask_entries(node, share, "Slurm")); };
        if (plan.ranks.size() == 1) refuse("Slurm ignores --gpu-bind for one task on a node; use --for shell");
        const auto has_one = [&](const Share& share) { return gpus(share).size() == 1; };
        flags += std::ranges::all_of(plan.ranks, has_one)
                     ? " --gpu-bind=map_gpu:" +
                           joined(plan.ranks, ",", [&](const Share& share) { return gpus(share).list(); })
                     : " --gpu-bind=mask_gpu:" +
                           joined(plan.ranks, ",", [&](const Share& share) { return gpus(share).mask(); });
        plan.notes.emplace_back("--gpu-bind counts Slurm's GPU resources, which must be these devices in this order");
    }
    if (first.binds_memory())
        flags += fmt::format(" --mem-bind={}mask_mem:{}", spills_over(first.memory_policy) ? "prefer," : "",
                             joined(plan.ranks, ",", [](const Share& share) { return share.memory.mask(); }));
    auto variables = flag_variables(first);
    if (const auto threads = whole_number(environment.get("OMP_NUM_THREADS").value_or(""));
        threads && value_in(first.env, "OMP_NUM_THREADS").empty())
        variables.push_back(fmt::format("OMP_NUM_THREADS={}", *threads));
    // Under --export=ALL a variable that the user has set goes before the listed one, so `env` must replace it.
    const auto is_overruled = [&](const std::string& assignment) {
        const auto name = assignment.substr(0, assignment.find('='));
        return environment.has(name) && environment.get(name) != assignment.substr(name.size() + 1);
    };
    if (std::ranges::any_of(variables, is_overruled)) {
        flags += fmt::format(" env {}", fmt::join(variables, " "));
        plan.notes.emplace_back(
            "the flags end in `env`, since Slurm lets inherited variables win; put them last before the program");
    } else if (!variables.empty()) {
        flags += fmt::format(" --export=ALL,{}", fmt::join(variables, ","));
    }
    return flags + '\n';
}

/// PALS takes tiles as card.tile and rejects a card's bare number.
std::string pals_devices(const Node& node, const Environment& environment, const Share& share) {
    if (node.card(share.devices.front()).parts.empty() || node.card(share.devices.front()).vendor != Vendor::intel)
        return mask_entries(node, share, "PALS");
    if (value_in(share.env, variable::hierarchy) != name_of(Hierarchy::composite) || share.devices.front().slice >= 0)
        refuse("PALS's --gpu-bind works under COMPOSITE alone, which cannot show {} as asked; use --for shell",
               share.devices.front().name());
    const auto cards = level_zero_cards(node, environment);
    return joined(visible_leaves(view(node, environment.with(share.env))), ",",
                  [&](DeviceId leaf) { return fmt::format("{}.{}", index_of(cards, leaf.card), leaf.part); });
}

std::string pals_flags(const Node& node, const Environment& environment, const Request& request, Plan& plan) {
    const auto& first = plan.ranks.front();
    auto flags = fmt::format("--ppn {}", plan.ranks.size());
    if (!first.keep_cpus)
        flags += " --cpu-bind=list:" + joined(plan.ranks, ":", [](const Share& share) { return share.cpus.list(); });
    if (binds_gpus(node, request, plan, "PALS"))
        flags += " --gpu-bind=list:" +
                 joined(plan.ranks, ":", [&](const Share& share) { return pals_devices(node, environment, share); });
    if (spills_over(first.memory_policy))
        refuse("PALS has no flag for --mem {}; use --for shell", name_of(first.memory_policy));
    if (first.binds_memory())
        flags += " --mem-bind=list:" + joined(plan.ranks, ":", [](const Share& share) { return share.memory.list(); });
    for (const auto& assignment : flag_variables(first)) flags += " --env " + assignment;
    return flags + '\n';
}

}  // namespace

Export export_plan(const Node& node, const Environment& environment, Request request, ExportTarget target) {
    if (request.mps) refuse("only `tilebind run` can start the daemon of --mps; drop --for, or --mps");
    request.portable = true;
    if (target == ExportTarget::shell) return wrapper_script(node, environment, request);
    // Slurm's flags take plain numbers, and PALS's take card.tile.
    if (target == ExportTarget::slurm)
        request.hierarchy = request.per == Per::card ? Hierarchy::composite : Hierarchy::flat;
    if (target == ExportTarget::pals) request.hierarchy = Hierarchy::composite;
    Export result{plan(node, environment, request), ""};
    switch (target) {
        case ExportTarget::slurm: result.text = slurm_flags(node, environment, request, result.plan); break;
        case ExportTarget::pals: result.text = pals_flags(node, environment, request, result.plan); break;
        case ExportTarget::openmpi: result.text = open_mpi_flags(node, result.plan); break;
        case ExportTarget::shell: break;
    }
    return result;
}

}  // namespace tilebind
