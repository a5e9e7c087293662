#include "show/export_scripts.hpp"

#include "base/text.hpp"
#include "launch/launchers.hpp"
#include "show/variables.hpp"

namespace tilebind {
namespace {

/// The commands that go in front of the program to apply a share's CPUs and memory.
std::string binder(const Share& share, bool with_cpus) {
    auto words = with_cpus && !share.keep_cpus ? fmt::format("taskset -c {} ", share.cpus.list()) : "";
    if (!share.binds_memory()) return words;
    const auto* policy = share.memory_policy != MemoryPolicy::prefer_hbm ? "membind"
                         : share.memory.size() > 1                       ? "preferred-many"
                                                                         : "preferred";
    return words + fmt::format("numactl --{}={} ", policy, share.memory.list());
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

}  // namespace

// Open MPI has no flag for a GPU or a core list for each rank, so what its mapping cannot say goes in an inline shell.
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
    for (const auto& launcher : launchers()) {
        // Slurm's count is a list over all nodes.
        const bool has_size = !launcher.local_size.empty() && launcher.name != "Slurm";
        script += fmt::format("{} [ -n \"${{{}-}}\" ]{}; then\n    rank=${} ranks={}\n",
                              &launcher == launchers().data() ? "if" : "elif", launcher.local_rank,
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

}  // namespace tilebind
