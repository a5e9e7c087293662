#include "show/export_scripts.hpp"

#include "base/text.hpp"
#include "place/cores.hpp"
#include "show/variables.hpp"
#include "simulators/layout.hpp"

namespace tilebind {
namespace {

/// The cores that each rank gets, if the plan is what Open MPI's own mapping gives: whole cores, in a row from the
/// first.
std::optional<int> open_mpi_cores(const Node& node, const Plan& plan) {
    const auto cores = domains(node, Level::core);
    const int each = core_count(node, plan.ranks.front().cpus & node.allowed_cpus);
    auto next = cores.begin();
    for (const auto& share : plan.ranks) {
        CpuSet expected;
        for (int i = 0; i < each && next != cores.end(); ++i) expected |= *next++;
        if (share.keep_cpus || expected != share.cpus) return std::nullopt;
    }
    return each;
}

}  // namespace

std::string binder(const Share& share, bool with_cpus) {
    auto words = with_cpus && !share.keep_cpus ? fmt::format("taskset -c {} ", share.cpus.list()) : "";
    if (!share.binds_memory()) return words;
    const auto* preferred = share.memory.size() > 1 ? "preferred-many" : "preferred";
    const auto* policy = share.memory_policy == MemoryPolicy::interleave ? "interleave"
                         : spills_over(share.memory_policy)              ? preferred
                                                                         : "membind";
    return words + fmt::format("numactl --{}={} ", policy, share.memory.list());
}

// Open MPI has no flag for a GPU or a core list for each rank, so what its mapping cannot say goes in an inline shell.
std::string open_mpi_flags(const Node& node, const Plan& plan) {
    const auto cores = open_mpi_cores(node, plan);
    auto flags = fmt::format("--map-by ppr:{}:node", plan.ranks.size());
    if (!plan.ranks.front().keep_cpus)
        flags += cores ? fmt::format(":PE={} --bind-to core", *cores) : " --bind-to none";
    const auto common = common_variables(plan.ranks);
    for (const auto& entry : common) flags += " -x " + shell_assignments({entry});
    bool needed = false;
    const auto cases = joined(plan.ranks, " ", [&](const Share& share) {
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

}  // namespace tilebind
