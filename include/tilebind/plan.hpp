#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tilebind/view.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

/// What counts as one device: a tile (explicit scaling), a card (implicit scaling) or a compute slice.
enum class Per { tile, card, slice };
template <>
inline constexpr auto enum_names<Per> = name_list("tile", "card", "slice");

enum class Order { cpu, device, round_robin };
template <>
inline constexpr auto enum_names<Order> = name_list("cpu", "device", "round-robin");

/// What a rank is shown: its own devices, those of all ranks on the node, or everything that it inherited.
/// `by_rank` shows the job's, in such an order that a rank's own device has the rank's number.
enum class See { own, job, all, by_rank };
template <>
inline constexpr auto enum_names<See> = name_list("own", "job", "all", "by-rank");

/// `first_touch` names the local memory and sets no policy; `none` does not even name it.
enum class MemoryPolicy { first_touch, local, hbm, prefer_hbm, none, interleave, prefer_local };
template <>
inline constexpr auto enum_names<MemoryPolicy> = name_list("first-touch", "local", "hbm", "prefer-hbm", "none",
                                                           "interleave", "prefer-local");

constexpr bool binds_memory(MemoryPolicy policy) {
    return policy != MemoryPolicy::first_touch && policy != MemoryPolicy::none;
}

/// Whether other memory serves once the named one is full.
constexpr bool spills_over(MemoryPolicy policy) {
    return policy == MemoryPolicy::prefer_hbm || policy == MemoryPolicy::prefer_local;
}

/// How OpenMP's threads are pinned inside a share.
enum class Threads { none, close, spread };
template <>
inline constexpr auto enum_names<Threads> = name_list("none", "close", "spread");

/// How a mask names devices. `automatic` uses UUIDs only where the mask arrived with them or a number is in doubt.
enum class Masks { automatic, numbers, uuids };
template <>
inline constexpr auto enum_names<Masks> = name_list("auto", "numbers", "uuids");

/// Whose the devices and CPUs are that a rank arrives with: the whole job's, or its own.
enum class GrantScope { automatic, job, rank };
template <>
inline constexpr auto enum_names<GrantScope> = name_list("auto", "job", "rank");

/// How a program picks among the devices that it is shown: local rank r takes device r modulo their number, the
/// same from the last one down, or neighbouring ranks share one.
enum class GpuChoice { by_rank, reversed, blocks };
template <>
inline constexpr auto enum_names<GpuChoice> = name_list("by-rank", "reversed", "blocks");

inline constexpr int share_threads = -1;
inline constexpr int keep_threads = -2;
inline constexpr int all_gpus = -1;
inline constexpr int rank_per_device = -1;
inline constexpr int part_per_device = -1;
inline constexpr double default_wait_seconds = 3;

/// An option that a site or TILEBIND_OPTIONS has set.
struct RequestDefault {
    std::string name;
    std::string value;
    std::string source;
    bool operator==(const RequestDefault& other) const;
};

struct Request {
    int ranks = 1;  ///< On this node; or `rank_per_device`.

    // Which GPUs a rank gets.
    std::optional<Per> per = {};  ///< Tiles unless set. Setting it, `gpus` or `gpus_per_rank` makes GPUs a requirement.
    std::optional<int> slices = {};         ///< Per tile, with Per::slice: 2 or 4.
    std::optional<std::string> gpus = {};   ///< A list of device names.
    std::optional<int> gpus_per_rank = {};  ///< Or `all_gpus`.
    bool gpus_optional = false;             ///< `per` and `gpus_per_rank` make GPUs no requirement.
    bool keep_gpus = false;                 ///< The program picks its own GPU, and no mask is written.
    std::optional<GpuChoice> gpu_choice = {};
    Bitmap cpu_only = {};  ///< The local ranks that get no GPU.
    Order order = Order::cpu;
    bool fill = false;  ///< Leave no device or core idle.

    // What it is shown.
    std::optional<See> see = {};  ///< Unless it is set, its own devices, or what the launcher's programs need.
    Masks masks = Masks::automatic;
    std::optional<Hierarchy> hierarchy =
        {};                 ///< Written in place of the inherited one, where it can express the request.
    bool portable = false;  ///< Masks by number, not UUID, so that they fit every node of this kind.
    bool mps = false;       ///< Only `tilebind run` can start NVIDIA's Multi-Process Service.

    // Its cores and threads.
    std::optional<CpuSet> cpus = {};
    CpuSet reserve = {};
    std::optional<int> cores_per_rank = {};
    std::optional<int> cpu_only_cores = {};  ///< For each rank without a GPU; one unless set.
    bool smt = false;
    bool keep_cpus = false;
    bool share_cores = false;  ///< Ranks whose GPUs have the same local cores all run on those.
    Threads threads = Threads::none;
    std::optional<int> num_threads = {};  ///< For every thread pool; or `share_threads`, or `keep_threads`.
    int ccl_workers = 0;                  ///< Cores per rank for oneCCL's worker threads.
    std::optional<CpuSet> ccl_cpus = {};  ///< Where they come from; else from the rank's own share.

    // Its memory and network.
    MemoryPolicy memory = MemoryPolicy::first_touch;
    bool keep_heap = false;  ///< glibc keeps freed memory for the next allocation.
    bool nic = true;
    std::optional<std::string> nics = {};  ///< What was typed for `--nic`: "nearest", "all" or a list.

    // Other jobs on the node.
    int part = 0;  ///< This job is number `part` of `parts` that share the node.
    int parts = 1;
    std::optional<int> any_part = {};  ///< A launch takes a free one of so many parts; or `part_per_device`.
    /// Independent workers use the node too, so a single rank takes one device, and only cores that are local to it.
    bool one_of_many = false;

    // Only a launch heeds the rest.
    GrantScope grant = GrantScope::automatic;
    double wait = default_wait_seconds;  ///< For the next rank to arrive at a meeting.
    bool strict = false;                 ///< Fail rather than assume what the other ranks were given.
    bool off = false;                    ///< Change nothing.
    bool verbose = false;

    /// From `default_request`. While such an option keeps its value, it gives way to those that the program sets.
    std::vector<RequestDefault> defaults = {};

    [[nodiscard]] See see_or_own() const { return see.value_or(See::own); }
    bool operator==(const Request& other) const;
};

/// Throws for a value out of range or options that contradict each other, as `plan` does.
void validate(const Request& request);

/// Sets one field from the text of a command-line option, named without dashes: ("gpus-per-rank", "all").
void set_option(Request& request, std::string_view option, std::string_view value);

/// What an option or a variable affects, and how, as bits.
namespace affects {
inline constexpr unsigned devices = 1U << 0;  ///< Which GPUs a rank has.
inline constexpr unsigned cores = 1U << 1;
inline constexpr unsigned view = 1U << 2;  ///< What it is shown.
inline constexpr unsigned threads = 1U << 3;
inline constexpr unsigned memory = 1U << 4;
inline constexpr unsigned network = 1U << 5;
inline constexpr unsigned narrows = 1U << 6;  ///< It takes a part of what there is, and so is applied only once.
inline constexpr unsigned widens = 1U << 7;   ///< It may want more than a share that was made without it holds.
inline constexpr unsigned pinning = 1U << 8;  ///< It pins threads, which needs CPUs that no other rank has.
inline constexpr unsigned anything = ~0U;
}  // namespace affects

struct RequestOption {
    std::string_view name;
    std::string_view argument;  ///< Empty for a switch, whose value is "true" or "false".
    std::string_view help;
    void (*set)(Request&, std::string_view option, std::string_view value);
    /// The value as it would be typed. Empty at the default, and null for an option that changes no share.
    std::string (*get)(const Request&) = nullptr;
    void (*reset)(Request&) = nullptr;  ///< Puts it back to its default. Null where `get` is.
    unsigned effects = 0;               ///< Bits of `affects`.
};

/// The options that every front offers.
const std::vector<RequestOption>& request_options();

/// Why a rank has its number of threads.
enum class ThreadsBy {
    cpus,      ///< Nothing names a count, so its pools count its CPUs.
    pin,       ///< It arrived on one core, and keeps the one thread that it had there.
    variable,  ///< OMP_NUM_THREADS, as it arrived.
    lowered,   ///< That held the count of the whole node or job.
    option,    ///< `--num-threads` or `--threads`.
};
template <>
inline constexpr auto enum_names<ThreadsBy> = name_list("cpus", "pin", "variable", "lowered", "option");

/// One rank's part of the node.
struct Share {
    int rank = 0;
    std::vector<DeviceId> devices;
    CpuSet cpus;
    bool keep_cpus = false;  ///< If set, `cpus` is not applied.
    CpuSet ccl_cpus;
    Bitmap memory;
    MemoryPolicy memory_policy = MemoryPolicy::first_touch;
    std::string nic;  ///< Empty without one.
    Variables env;
    std::vector<std::string> nics = {};  ///< All of its NICs; `nic` is the first.
    /// Those of `env` that are there only because the user had not set them. The names are static.
    std::vector<std::string_view> defaults = {};
    std::vector<std::string> unset = {};  ///< Inherited variables that would lead threads out of the share.
    std::vector<std::string> notes =
        {};                     ///< Those of the plan's notes that concern this rank, and that it should print.
    bool shares_cores = false;  ///< Other ranks run on its cores too, on purpose.
    int threads = 0;            ///< The size of its OpenMP pool; 0 if it is not known.
    ThreadsBy threads_by = ThreadsBy::cpus;

    [[nodiscard]] bool binds_memory() const { return tilebind::binds_memory(memory_policy); }
};

/// Such as "8 threads, since OMP_NUM_THREADS says so".
std::string describe_threads(const Share& share);

struct Plan {
    std::vector<Share> ranks;
    std::vector<std::string> notes;  ///< What the user should know; nothing that stops a launch.
};

/// Divides what the node and the environment grant. A pure function: equal arguments give every rank the same plan.
Plan plan(const Node& node, const Environment& environment, const Request& request);

/// What one rank was given before tilebind ran.
struct Grant {
    std::vector<DeviceId> devices;  ///< The leaves that its masks and cgroup leave it.
    CpuSet cpus;                    ///< Those that it may use.
    CpuSet pinned = {};             ///< Those that it would run on; empty for all of `cpus`.
    bool own_devices = false;       ///< They were given to this rank, not to its job. That matters if it has no peer.
};

/// Plans for ranks that were given different things: one grant for each local rank, in place of `request.ranks`.
/// No rank leaves its grant, and none loses a device that is in no other. `environment` is the job's.
Plan plan(const Node& node, const Environment& environment, const std::vector<Grant>& grants, const Request& request);

}  // namespace tilebind
#pragma GCC visibility pop
