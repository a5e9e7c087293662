#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tilebind/plan.hpp"
#include "tilebind/view.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

/// Where one rank runs. What is empty or unset is unknown and not judged.
struct Placement {
    int rank = 0;
    CpuSet cpus;
    std::optional<std::vector<DeviceId>> visible;  ///< The leaves that it is shown.
    int roots = 1;                                 ///< How many devices those make.
    std::vector<DeviceId> assigned;                ///< Those that it was told to use.
    std::vector<DeviceId> job_devices;             ///< Set when its job means to use only these.
    std::vector<DeviceId> denied;                  ///< The leaves that it cannot open.
    bool uses_oneccl = false;
    Bitmap bound_memory;
    std::string nic;                         ///< Several are joined by commas.
    int threads = 0;                         ///< Those that compute; 0 if unknown.
    bool cpu_only = false;                   ///< It is meant to have no GPU.
    bool planned = false;                    ///< `tilebind run` gave it its share.
    bool nic_by_numa = false;                ///< Cray MPICH is told to choose its NIC by NUMA node.
    bool uses_mps = false;                   ///< Its variables name a daemon of NVIDIA's Multi-Process Service.
    std::optional<int> missing_device = {};  ///< A number that its program asks for, past the last that it is shown.
    bool shares_cores = false;               ///< It is meant to run on the same cores as other ranks.
    std::string thread_variable = "OMP_NUM_THREADS";  ///< The one that sets `threads`.
};

/// What a process with this environment is told: its GPUs, NIC and threads.
Placement placement_under(const Node& node, const Environment& environment);
std::vector<Placement> placements_of(const Node& node, const Environment& environment, const Plan& plan);

struct Verdict {
    std::vector<Finding> findings;  ///< At most one of each kind.
    std::vector<std::string> notes;
    /// What is not known of some ranks, such as "GPUs". Only if this is empty too is a launch without findings sound.
    std::vector<std::string> not_judged = {};
};

/// Judges the ranks of one node. With `complete` false some ranks are unknown, so no device is called idle.
Verdict audit(const Node& node, const std::vector<Placement>& placements, bool complete = true);

/// A launcher's binding options, as typed.
struct BindingLists {
    std::optional<int> ranks;  ///< By default the length of the longer list.
    std::optional<std::string> cpu_bind;
    std::optional<std::string> gpu_bind;
    std::optional<int> depth;
    std::optional<std::string> mem_bind = {};
};

std::vector<Placement> placements_of(const Node& node, const Environment& environment, const BindingLists& lists);

/// What one rank says of itself.
struct Report {
    std::string host;
    int pid = 0;
    std::optional<int> rank;
    std::optional<int> size;
    std::optional<int> local_rank;
    std::optional<int> local_size;
    std::string memory_policy = "default";
    Placement placement;
};

inline constexpr int report_version = 1;
/// One line of JSON, without its newline, that carries enough of the node to be judged anywhere.
std::string report_line(const Node& node, const Report& report);

struct JobVerdict : Verdict {
    int ranks = 0;
    int hosts = 0;
    int damaged_lines = 0;
    int missing_ranks = 0;
    /// The first host with a fault or, without one, the first host.
    std::string sample_host;
    Node sample_node;
    std::vector<Placement> sample_placements;
    std::vector<Finding> sample_findings;
};

/// Judges a job of any size from its report lines, keeping a few bytes for each rank.
class JobAudit {
  public:
    /// The cores of `reserved` count as reserved on every node.
    explicit JobAudit(CpuSet reserved = {});
    JobAudit(const JobAudit&) = delete;
    JobAudit& operator=(const JobAudit&) = delete;
    ~JobAudit();

    /// Takes any line of the job's output; those that are no reports are skipped.
    void read_line(std::string_view line);
    /// Throws if no line was a whole report.
    JobVerdict finish();

  private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace tilebind
#pragma GCC visibility pop
