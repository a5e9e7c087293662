#include "plan/threads.hpp"

#include "base/text.hpp"
#include "plan/variables.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

constexpr const char* thread_count = "OMP_NUM_THREADS";
constexpr const char* thread_places = "OMP_PLACES";

/// Whether a list of places names CPUs by number, or asks to ignore the process's CPUs, and may lead out of `cpus`.
bool leads_outside(std::string_view name, std::string_view value, const CpuSet& cpus) try {
    auto list = lower(value);
    if (name == "KMP_AFFINITY") {
        const auto start = list.find("proclist=[");
        if (has_text(list, "norespect")) return true;
        if (start == std::string::npos) return false;
        list = list.substr(list.find('[', start));
        list.resize(std::min(list.size(), list.find(']')));
    } else if (list.find_first_of("abcdefghijklmnopqrstuvwxyz") != std::string::npos) {
        return false;  // "cores" and the like count inside the process's CPUs.
    }
    list = substituted(list, "{}[ ", ',');
    return !cpus.contains(CpuSet::parse(list));
} catch (const Error&) {
    return true;  // Intervals and strides count from the node's first CPU, which few shares hold.
}

/// A place for each CPU, with the threads of a core side by side.
std::string places_of(const Node& node, const CpuSet& cpus) {
    const auto ordered = concatenated(node.cores, [&](const Core& core) { return (core.cpus & cpus).members(); });
    return joined(ordered, ",", [](int cpu) { return fmt::format("{{{}}}", cpu); });
}

/// Every rank looks at all shares, so that all of them refuse or none.
void require_room(const Node& node, const Request& request, int in_quota, const Plan& plan) {
    const int asked = request.num_threads.value_or(1);
    int fewest = limits::cpus;
    for (const auto& share : plan.ranks) fewest = std::min(fewest, share.cpus.size());
    if (asked > in_quota && in_quota <= fewest)
        refuse("--num-threads {} for every rank is more than this job's quota of {}; use --num-threads {}", asked,
               counted(node.cpu_quota.value_or(0), "CPU"), in_quota);
    if (asked > fewest)
        refuse("--num-threads {} is more than a rank's {}; use --num-threads {}", asked, counted(fewest, "CPU"),
               fewest);
}

}  // namespace

std::vector<int> whole_job_counts(const Node& node) {
    return {node.cpus().size(), count_of(node.cores), node.allowed_cpus.size(), core_count(node, node.allowed_cpus)};
}

void give_thread_counts(const Node& node, const Environment& environment, const Request& request, const Layout& layout,
                        std::optional<int> only, Plan& plan) {
    if (request.num_threads == keep_threads || (request.keep_cpus && !request.num_threads)) return;
    const int most =
        node.cpu_quota ? std::max(1, *node.cpu_quota / (std::max(request.ranks, count_of(plan.ranks)) * request.parts))
                       : limits::cpus;
    if (request.num_threads > 0) require_room(node, request, most, plan);
    const auto inherited = environment.get(thread_count).value_or("");
    // Without the variable OpenMP counts the rank's CPUs, so a program that keeps its GPUs needs none.
    const bool is_open =
        inherited.empty() ? !request.keep_gpus : holds(whole_job_counts(node), whole_number(trim(inherited)));
    for (auto& share : plan.ranks) {
        if (only && share.rank != only) continue;
        const int own = layout.slots[share.rank].threads;
        const int count =
            request.num_threads > 0 ? *request.num_threads : std::min(most, own > 0 ? own : share.cpus.size());
        for (const auto& row : binding_variables())
            if (row.replaced_by == "num-threads" &&
                (request.num_threads || (is_open && row.name == std::string_view(thread_count)))) {
                share.env.emplace_back(row.name, std::to_string(count));
                share.defaults.emplace_back(row.name);
            }
        if (!is_open && !request.num_threads && leading_number(inherited, 10).value_or(0) > share.cpus.size())
            add_once(
                plan.notes,
                fmt::format("{}={} is more than a rank's {}, so threads will take turns; unset it to get one for each",
                            thread_count, shown(inherited), counted(share.cpus.size(), "CPU")));
    }
}

void give_thread_places(const Node& node, const Environment& environment, const Request& request, const Layout& layout,
                        std::optional<int> only, Plan& plan) {
    const bool pin = request.threads != Threads::none;
    Variables places;
    // GCC's, LLVM's and Intel's runtimes each have a list of their own, which overrules OMP_PLACES.
    for (const auto& row : binding_variables())
        if (const auto value = environment.get(row.name);
            value && !row.cpu_lists.empty() && (!pin || row.name != std::string_view(thread_places)))
            places.emplace_back(row.name, *value);
    for (auto& share : plan.ranks) {
        if (only && share.rank != only) continue;
        const auto& slot = layout.slots[share.rank];
        for (const auto& [name, value] : places) {
            if (!pin && (slot.kept || !leads_outside(name, value, share.cpus))) continue;
            share.unset.push_back(name);
            add_once(plan.notes,
                     fmt::format("{}={} {}, so it is dropped{}", name, shown(value),
                                 pin ? "would overrule --threads" : "could lead threads out of a rank's CPUs",
                                 pin ? "" : "; --threads close pins them inside"));
        }
        if (!pin) continue;
        share.env.emplace_back(thread_places, places_of(node, share.cpus));
        share.env.emplace_back("OMP_PROC_BIND", name_of(request.threads));
        share.defaults.insert(share.defaults.end(), {thread_places, "OMP_PROC_BIND"});
    }
}

}  // namespace tilebind
