#include "plan/threads.hpp"

#include "base/text.hpp"
#include "place/cores.hpp"
#include "place/inherited_threads.hpp"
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

/// What one rank has to run threads on.
struct ThreadRoom {
    int cpus = 0;     ///< A count up to this fits.
    int threads = 0;  ///< The count that it is given, if it is given any. It keeps within the job's quota.
    bool is_widened_from_one_core = false;
    bool has_users_count = true;
};

/// A count that is written unasked is never more than the program would have had. Even one that fits is not harmless:
/// joblib, Dask, Ray and torchrun all drop their own limits once OMP_NUM_THREADS is set.
void size_pools(const Environment& environment, const Request& request, const ThreadRoom& room,
                const std::vector<int>& whole_counts, Share& share) {
    const auto write = [&](std::string_view name, int count, ThreadsBy reason) {
        share.env.emplace_back(name, std::to_string(count));
        share.defaults.push_back(name);
        if (name != thread_count) return;
        share.threads = count;
        share.threads_by = reason;
    };
    count_inherited_threads(environment, share);
    if (request.num_threads == keep_threads || (request.keep_cpus && !request.num_threads)) return;

    const bool is_unset = environment.get(thread_count).value_or("").empty();
    if ((is_unset || !room.has_users_count) && !request.num_threads && request.threads != Threads::none)
        write(thread_count, room.threads, ThreadsBy::option);
    else if (is_unset && !request.num_threads && room.is_widened_from_one_core)
        write(thread_count, 1, ThreadsBy::pin);
    for (const auto& row : binding_variables()) {
        if (!sizes_a_pool(row)) continue;
        const auto count = whole_number(trim(environment.get(row.name).value_or("")));
        if (request.num_threads)
            write(row.name, request.num_threads > 0 ? *request.num_threads : room.threads, ThreadsBy::option);
        else if (count > room.cpus && holds(whole_counts, count) && counts_threads(row))
            write(row.name, room.threads, ThreadsBy::lowered);
    }
}

/// Empty if the count needs none.
std::string thread_note(const Node& node, const Environment& environment, int in_quota, const ThreadRoom& room,
                        const Share& share) {
    if (share.threads_by == ThreadsBy::pin)
        return "the launcher had pinned each rank to one core, so each keeps its one thread; --num-threads share gives "
               "it one for each of its CPUs";
    if (share.threads_by == ThreadsBy::cpus && 2 * in_quota < room.cpus)
        return fmt::format(
            "this job's quota of {} is far below its CPUs, which most thread pools count; --num-threads share keeps "
            "them within it",
            counted(node.cpu_quota.value_or(0), "CPU"));
    const auto largest = largest_pool(environment);
    if (!largest || largest->threads <= share.cpus.size() || sets(share.env, largest->variable)) return "";
    return fmt::format("{}={} is more than a rank's {}, so threads will take turns; unset it to get one for each",
                       largest->variable, shown(environment.get(largest->variable).value_or("")),
                       counted(share.cpus.size(), "CPU"));
}

}  // namespace

void count_inherited_threads(const Environment& environment, Share& share) {
    const auto inherited = thread_count_in(environment, thread_count);
    share.threads = inherited.value_or(share.cpus.size());
    share.threads_by = inherited ? ThreadsBy::variable : ThreadsBy::cpus;
}

std::optional<PoolSize> largest_pool(const Environment& environment) {
    std::optional<PoolSize> largest;
    for (const auto& row : binding_variables()) {
        const auto count = counts_threads(row) ? thread_count_in(environment, row.name) : std::nullopt;
        if (count && (!largest || *count > largest->threads)) largest = {row.name, *count};
    }
    return largest;
}

void give_thread_counts(const JobPlacement& placement, const Environment& environment, const Recipient& recipient,
                        Plan& plan) {
    const auto& node = placement.node;
    const auto& layout = placement.layout;
    const auto& request = placement.request;
    const int ranks = std::max(request.ranks, count_of(plan.ranks)) * request.parts;
    const int in_quota = node.cpu_quota ? std::max(1, *node.cpu_quota / ranks) : limits::cpus;
    if (request.num_threads > 0) require_room(node, request, in_quota, plan);
    const auto whole_counts = whole_job_counts(node);
    for (auto& share : plan.ranks) {
        if (!recipient.includes(share.rank)) continue;
        const auto& slot = layout.slots[share.rank];
        const int own_threads = slot.threads > 0 ? slot.threads : share.cpus.size();
        const bool had_one_core = !layout.pins.empty() && core_count(node, layout.pins[share.rank]) == 1;
        const ThreadRoom room{
            .cpus = share.cpus.size() / slot.sharing,
            .threads = std::min({own_threads, in_quota, recipient.most_threads.value_or(own_threads)}),
            .is_widened_from_one_core = had_one_core && !share.keep_cpus && core_count(node, share.cpus) > 1,
            .has_users_count = recipient.has_users_thread_count};
        size_pools(environment, request, room, whole_counts, share);
        if (request.num_threads || request.keep_cpus) continue;
        // A correct launch gets this note, so a job of many nodes would get it from each.
        if (share.threads_by == ThreadsBy::pin && !recipient.is_on_first_node) continue;
        if (auto note = thread_note(node, environment, in_quota, room, share); !note.empty())
            add_once(plan.notes, std::move(note));
    }
}

std::string describe_threads(const Share& share) {
    const auto count = counted(share.threads, "thread");
    switch (share.threads_by) {
        case ThreadsBy::cpus: return fmt::format("{}, one for each CPU, since {} is not set", count, thread_count);
        case ThreadsBy::pin: return fmt::format("{}, as on the one core that the launcher gave", count);
        case ThreadsBy::variable: return fmt::format("{}, since {} says so", count, thread_count);
        case ThreadsBy::lowered: return fmt::format("{}, since {} held the whole job's count", count, thread_count);
        case ThreadsBy::option: break;
    }
    return fmt::format("{}, as an option asks", count);
}

void give_thread_places(const JobPlacement& placement, const Environment& environment, const Recipient& recipient,
                        Plan& plan) {
    const auto& node = placement.node;
    const auto& layout = placement.layout;
    const auto& request = placement.request;
    const bool pin = request.threads != Threads::none;
    Variables places;
    // GCC's, LLVM's and Intel's runtimes each have a list of their own, which overrules OMP_PLACES.
    for (const auto& row : binding_variables())
        if (const auto value = environment.get(row.name);
            value && !row.cpu_lists.empty() && (!pin || row.name != std::string_view(thread_places)))
            places.emplace_back(row.name, *value);
    for (auto& share : plan.ranks) {
        if (!recipient.includes(share.rank)) continue;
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
