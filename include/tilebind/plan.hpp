#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tilebind/view.hpp"

namespace tilebind {

/// What counts as one device: a tile (explicit scaling), a card (implicit scaling) or a compute slice.
enum class Per { tile, card, slice };
template <>
inline constexpr auto enum_names<Per> = std::to_array<std::string_view>({"tile", "card", "slice"});

enum class Order { cpu, device };
template <>
inline constexpr auto enum_names<Order> = std::to_array<std::string_view>({"cpu", "device"});

/// What a rank is shown: its own devices, those of all ranks on the node, or everything that it inherited.
enum class See { own, job, all };
template <>
inline constexpr auto enum_names<See> = std::to_array<std::string_view>({"own", "job", "all"});

/// `first_touch` names the local memory and sets no policy; `none` does not even name it.
enum class MemoryPolicy { first_touch, local, hbm, prefer_hbm, none };
template <>
inline constexpr auto enum_names<MemoryPolicy> = std::to_array<std::string_view>({"first-touch", "local", "hbm",
                                                                                  "prefer-hbm", "none"});

inline constexpr int all_gpus = -1;
inline constexpr int rank_per_device = -1;

struct Request {
    int ranks = 1;              ///< On this node; or `rank_per_device`.
    std::optional<Per> per;     ///< Tiles unless set. Setting it, `gpus` or `gpus_per_rank` makes GPUs a requirement.
    std::optional<int> slices;  ///< Per tile, with Per::slice: 2 or 4.
    std::optional<std::string> gpus;   ///< A list of device names.
    std::optional<int> gpus_per_rank;  ///< Or `all_gpus`.
    std::optional<CpuSet> cpus;
    CpuSet reserve;
    std::optional<int> cores_per_rank;
    bool smt = false;
    bool keep_cpus = false;
    Order order = Order::cpu;
    See see = See::own;
    MemoryPolicy memory = MemoryPolicy::first_touch;
    bool nic = true;
    int ccl_workers = 0;             ///< Cores per rank for oneCCL's worker threads.
    std::optional<CpuSet> ccl_cpus;  ///< Where they come from; else from the rank's own share.
    int part = 0;                    ///< This job is number `part` of `parts` that share the node.
    int parts = 1;
    std::optional<Hierarchy> hierarchy;    ///< Written in place of the inherited one, where it can express the request.
    bool portable = false;                 ///< Masks by number, not UUID, so that they fit every node of this kind.
    std::optional<std::string> nics = {};  ///< What was typed for `--nic`: "nearest", "all" or a list.

    bool operator==(const Request&) const = default;
};

/// Throws for a value out of range or options that contradict each other, as `plan` does.
void validate(const Request& request);

/// Sets one field from the text of a command-line option, named without dashes: ("gpus-per-rank", "all").
void set_option(Request& request, std::string_view option, std::string_view value);

struct RequestOption {
    std::string_view name;
    std::string_view argument;  ///< Empty for a switch, whose value is "true" or "false".
    std::string_view help;
    void (*set)(Request&, std::string_view option, std::string_view value);
};

/// The options that every front offers.
const std::vector<RequestOption>& request_options();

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
    std::vector<std::string> nics = {};      ///< All of its NICs; `nic` is the first.
    std::vector<std::string> defaults = {};  ///< Those of `env` that are there only because the user had not set them.

    [[nodiscard]] bool binds_memory() const {
        return memory_policy != MemoryPolicy::first_touch && memory_policy != MemoryPolicy::none;
    }
};

struct Plan {
    std::vector<Share> ranks;
    std::vector<std::string> notes;  ///< What the user should know; nothing that stops a launch.
};

/// Divides what the node and the environment grant. A pure function: equal arguments give every rank the same plan.
Plan plan(const Node& node, const Environment& environment, const Request& request);

}  // namespace tilebind
