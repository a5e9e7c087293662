#include "show/export.hpp"

#include "base/text.hpp"
#include "launch/launchers.hpp"
#include "show/variables.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

template <class Entry>
std::string per_rank(const Plan& plan, std::string_view separator, Entry entry) {
    std::string text;
    for (const auto& share : plan.ranks) text.append(share.rank > 0 ? separator : "").append(entry(share));
    return text;
}

bool sets_memory_policy(const Share& share) {
    return share.memory_policy != MemoryPolicy::first_touch && share.memory_policy != MemoryPolicy::none;
}

std::string value_in(const Share& share, std::string_view name) {
    for (const auto& [key, value] : share.env)
        if (key == name) return value;
    return "";
}

/// The commands that go in front of the program to apply a share's CPUs and memory.
std::string binder(const Share& share, bool with_cpus) {
    auto words = with_cpus && !share.keep_cpus ? fmt::format("taskset -c {} ", share.cpus.list()) : "";
    if (!sets_memory_policy(share)) return words;
    const auto* policy = share.memory_policy != MemoryPolicy::prefer_hbm ? "membind"
                         : share.memory.size() > 1                       ? "preferred-many"
                                                                         : "preferred";
    return words + fmt::format("numactl --{}={} ", policy, share.memory.list());
}

/// The numbers in a rank's mask, for launchers whose flags take nothing else.
std::string mask_entries(const Node& node, const Share& share, std::string_view launcher) {
    const auto device = share.devices.front();
    auto mask = value_in(share, variable::mask_by_vendor.at(static_cast<std::size_t>(node.card(device).vendor)));
    if (mask.find_first_not_of("0123456789,") != std::string::npos || device.slice >= 0)
        refuse("{}'s flags cannot name {}; use --for shell", launcher, device.name());
    return mask;
}

/// Whether the launcher's GPU flag applies, noting what its flags lose.
bool binds_gpus(const Node& node, const Request& request, Plan& plan, std::string_view launcher) {
    const auto& first = plan.ranks.front();
    for (const auto& share : plan.ranks)
        if (!share.devices.empty() && node.card(share.devices[0]).vendor != node.card(first.devices[0]).vendor)
            refuse("{}'s flags cannot name GPUs of several vendors; choose one with --gpus, or use --for shell",
                   launcher);
    const bool gpus = !first.devices.empty() && request.see == See::own;
    if (!first.nic.empty() || !first.ccl_cpus.empty() || (!gpus && !first.devices.empty()))
        plan.notes.push_back(
            fmt::format("{}'s flags carry no NIC, oneCCL workers or device index; --for shell carries all", launcher));
    return gpus;
}

std::vector<std::string> flag_variables(const Share& share) {
    std::vector<std::string> assignments;
    for (const char* name : {variable::hierarchy, variable::ze_pci_order, variable::cuda_order, "OMP_NUM_THREADS"})
        if (const auto value = value_in(share, name); !value.empty())
            assignments.push_back(fmt::format("{}={}", name, value));
    return assignments;
}

std::string slurm_flags(const Node& node, const Request& request, Plan& plan) {
    const auto& first = plan.ranks.front();
    auto flags = fmt::format("--ntasks-per-node={}", plan.ranks.size());
    if (!first.keep_cpus)
        flags += " --cpu-bind=mask_cpu:" + per_rank(plan, ",", [](const Share& share) { return share.cpus.mask(); });
    if (binds_gpus(node, request, plan, "Slurm")) {
        const auto gpus = [&](const Share& share) { return Bitmap::parse(mask_entries(node, share, "Slurm")); };
        flags +=
            gpus(first).size() == 1
                ? " --gpu-bind=map_gpu:" + per_rank(plan, ",", [&](const Share& share) { return gpus(share).list(); })
                : " --gpu-bind=mask_gpu:" + per_rank(plan, ",", [&](const Share& share) { return gpus(share).mask(); });
        plan.notes.emplace_back("--gpu-bind counts Slurm's GPU resources, which must be these devices in this order");
    }
    if (sets_memory_policy(first))
        flags +=
            fmt::format(" --mem-bind={}mask_mem:{}", first.memory_policy == MemoryPolicy::prefer_hbm ? "prefer," : "",
                        per_rank(plan, ",", [](const Share& share) { return share.memory.mask(); }));
    if (const auto variables = flag_variables(first); !variables.empty())
        flags += fmt::format(" --export=ALL,{}", fmt::join(variables, ","));
    return flags + '\n';
}

/// PALS takes tiles as card.tile and rejects a card's bare number.
std::string pals_devices(const Node& node, const Environment& environment, const Share& share) {
    if (node.card(share.devices.front()).parts.empty() || node.card(share.devices.front()).vendor != Vendor::intel)
        return mask_entries(node, share, "PALS");
    if (value_in(share, variable::hierarchy) != name_of(Hierarchy::composite) || share.devices.front().slice >= 0)
        refuse("PALS's --gpu-bind works under COMPOSITE alone, which cannot show {} as asked; use --for shell",
               share.devices.front().name());
    const auto cards = level_zero_cards(node, environment);
    std::vector<std::string> tiles;
    for (const auto leaf : visible_leaves(view(node, environment.with(share.env))))
        tiles.push_back(
            fmt::format("{}.{}", std::find(cards.begin(), cards.end(), leaf.card) - cards.begin(), leaf.part));
    return fmt::format("{}", fmt::join(tiles, ","));
}

std::string pals_flags(const Node& node, const Environment& environment, const Request& request, Plan& plan) {
    const auto& first = plan.ranks.front();
    auto flags = fmt::format("--ppn {}", plan.ranks.size());
    if (!first.keep_cpus)
        flags += " --cpu-bind=list:" + per_rank(plan, ":", [](const Share& share) { return share.cpus.list(); });
    if (binds_gpus(node, request, plan, "PALS"))
        flags += " --gpu-bind=list:" +
                 per_rank(plan, ":", [&](const Share& share) { return pals_devices(node, environment, share); });
    if (first.memory_policy == MemoryPolicy::prefer_hbm)
        refuse("PALS has no flag for --mem prefer-hbm; use --for shell");
    if (sets_memory_policy(first))
        flags += " --mem-bind=list:" + per_rank(plan, ":", [](const Share& share) { return share.memory.list(); });
    for (const auto& assignment : flag_variables(first)) flags += " --env " + assignment;
    return flags + '\n';
}

/// The cores that each rank gets, if the plan is what Open MPI's own mapping gives: whole cores, in a row from the
/// first.
std::optional<int> open_mpi_cores(const Node& node, const Plan& plan) {
    std::vector<CpuSet> cores;
    for (const auto& core : node.cores)
        if (core.cpus.intersects(node.allowed_cpus)) cores.push_back(core.cpus & node.allowed_cpus);
    const auto& first = plan.ranks.front().cpus;
    const auto each =
        std::count_if(cores.begin(), cores.end(), [&](const CpuSet& core) { return core.intersects(first); });
    auto next = cores.begin();
    for (const auto& share : plan.ranks) {
        CpuSet expected;
        for (int i = 0; i < each && next != cores.end(); ++i) expected |= *next++;
        if (share.keep_cpus || expected != share.cpus) return std::nullopt;
    }
    return each;
}

/// Open MPI has no flag for a GPU or a core list for each rank, so what its mapping cannot say goes in an inline shell.
std::string open_mpi_flags(const Node& node, const Plan& plan) {
    const auto cores = open_mpi_cores(node, plan);
    auto flags = fmt::format("--map-by ppr:{}:node", plan.ranks.size());
    if (!plan.ranks.front().keep_cpus)
        flags += cores ? fmt::format(":PE={} --bind-to core", *cores) : " --bind-to none";
    const auto common = common_variables(plan.ranks);
    for (const auto& entry : common) flags += " -x " + shell_assignments({entry});
    bool needed = false;
    const auto cases = per_rank(plan, " ", [&](const Share& share) {
        const auto own = own_variables(share, common);
        const auto prefix = (own.empty() ? "" : "env " + shell_assignments(own) + ' ') + binder(share, !cores);
        needed = needed || !prefix.empty();
        return fmt::format(R"({}) exec {}"$@";;)", share.rank, prefix);
    });
    if (needed)
        flags += fmt::format(" sh -c {} sh",
                             shell_word(fmt::format("case $OMPI_COMM_WORLD_LOCAL_RANK in {} esac; exit 125", cases)));
    return flags + '\n';
}

std::string wrapper_script(const Node& node, const Plan& plan) {
    auto script = fmt::format(
        "#!/bin/sh\n# Binds {} on each node of the kind {}. Usage: mpiexec ... THIS-SCRIPT PROGRAM [ARGUMENT...]\n",
        counted(plan.ranks.size(), "rank"), shown(node.name));
    for (const auto& launcher : launchers) {
        // Slurm's count is a list over all nodes.
        const bool has_size = !launcher.local_size.empty() && launcher.name != "Slurm";
        script += fmt::format("{} [ -n \"${{{}-}}\" ]{}; then\n    rank=${} ranks={}\n",
                              &launcher == launchers.data() ? "if" : "elif", launcher.local_rank,
                              launcher.name == "torchrun" ? " && [ -n \"${TORCHELASTIC_RUN_ID-}\" ]" : "",
                              launcher.local_rank, has_size ? fmt::format("${{{}-}}", launcher.local_size) : "''");
    }
    script += fmt::format(R"(else
    rank={1} ranks=''
fi
if [ "${{ranks:-{0}}}" != {0} ]; then
    echo "$0: written for {0} ranks on a node, not $ranks" >&2
    exit 125
fi
)",
                          plan.ranks.size(), plan.ranks.size() == 1 ? "0" : "unknown");
    const auto common = common_variables(plan.ranks);
    for (const auto& [name, value] : common)
        script += name == "OMP_NUM_THREADS" ? fmt::format("export {0}=\"${{{0}:-{1}}}\"\n", name, value)
                                            : fmt::format("export {}={}\n", name, shell_word(value));
    script += "case $rank in\n";
    for (const auto& share : plan.ranks) {
        const auto own = own_variables(share, common);
        script += fmt::format("{})\n", share.rank);
        if (!own.empty()) script += fmt::format("    export {}\n", shell_assignments(own));
        script += fmt::format("    exec {}\"$@\"\n    ;;\n", binder(share, true));
    }
    return script + fmt::format("esac\necho \"$0: the local rank is $rank, not one of 0 to {}\" >&2\nexit 125\n",
                                plan.ranks.size() - 1);
}

}  // namespace

Export export_plan(const Node& node, const Environment& environment, Request request, ExportTarget target) {
    request.portable = true;
    // Slurm's flags take plain numbers, and PALS's take card.tile.
    if (target == ExportTarget::slurm)
        request.hierarchy = request.per == Per::card ? Hierarchy::composite : Hierarchy::flat;
    if (target == ExportTarget::pals) request.hierarchy = Hierarchy::composite;
    Export result{plan(node, environment, request), ""};
    switch (target) {
        case ExportTarget::slurm: result.text = slurm_flags(node, request, result.plan); break;
        case ExportTarget::pals: result.text = pals_flags(node, environment, request, result.plan); break;
        case ExportTarget::openmpi: result.text = open_mpi_flags(node, result.plan); break;
        case ExportTarget::shell: result.text = wrapper_script(node, result.plan); break;
    }
    return result;
}

}  // namespace tilebind
