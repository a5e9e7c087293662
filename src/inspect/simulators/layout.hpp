#pragma once

#include "simulators/launch_line.hpp"
#include "tilebind/view.hpp"

namespace tilebind {

/// What `tilebind run` does is predicted for so many ranks on a node, each of which plans for all.
inline constexpr int most_predicted_ranks = 512;

/// What a prediction takes for granted. It is worth a note only beside a finding that it may have caused.
struct Assumption {
    std::string text;
    bool is_gpu_choice = false;  ///< It only decides which GPU a rank uses.

    bool operator==(const Assumption&) const = default;
};

/// What a launcher does with the ranks of a job's first node. The vectors go by local rank.
struct LineLayout {
    int ranks = 0;
    std::optional<int> job_ranks;
    int nodes = 1;
    std::vector<CpuSet> cpus;      ///< Empty if unknown.
    std::vector<Bitmap> memory;    ///< Empty unless bound.
    std::vector<Variables> masks;  ///< Empty if it writes none.
    bool gpus_known = true;
    bool gpus_meant = false;  ///< A rank was given several GPUs in order to use them all.
    /// Those that the job holds, if it has not all of the node's.
    std::vector<DeviceId> job_gpus;

    bool holds_whole_nodes = false;  ///< A scheduler's job is known to have every CPU, whatever the step takes.
    int cpus_per_core = 1;           ///< As a count of CPUs counts them.
    /// By rank: what it tells `tilebind run`, beside the rank and the size.
    std::vector<Variables> signs;
    bool guesses_cpu_unit = false;  ///< The site does not say what a count of CPUs counts.
    bool guesses_nodes = false;     ///< Nothing says over how many nodes the ranks are spread.
    std::vector<std::string> notes;
    std::vector<Assumption> assumptions;
    std::vector<std::string> not_judged;

    void sign_all(const std::string& name, const std::string& value);
    void note(const std::string& text);
    void assume(std::string text, bool is_gpu_choice = false);
    /// Says that a form of binding is not predicted.
    void note_unpredicted(std::string_view form);
    void leave_open(const std::string& what, const std::string& why);
};

/// Adds the flags that a scheduler's command takes from the variables of the job around it.
void inherit_settings(const Environment& environment, LaunchLine& line);
/// `environment` holds the line's own variables.
void lay_out(const Node& node, const Environment& environment, const LaunchLine& line, LineLayout& layout);

enum class Level { thread, core, cache, numa, socket, machine };
/// By any launcher's word for it.
std::optional<Level> level_named(std::string_view word);
/// The allowed CPUs of each core, socket or the like, in hwloc's logical order.
std::vector<CpuSet> domains(const Node& node, Level level);
/// `count` of them from `first` on, starting over at the end.
CpuSet run_of(const std::vector<CpuSet>& domains, int first, int count);
/// All of those that `cpus` touches.
CpuSet widened(const std::vector<CpuSet>& domains, const CpuSet& cpus);

/// The devices that the numbers in a launcher's GPU mask count, in bus order where the vendor allows.
std::vector<DeviceId> numbered_gpus(const Node& node, const Environment& environment);
/// The variables that show only these entries of a mask.
Variables mask_of(const Node& node, const Environment& environment, const std::string& entries);
/// Entries `first` and the following ones.
std::string number_run(int first, int count);

/// An entry for each rank, from a list that starts over when it runs out.
template <class Entry>
std::vector<Entry> cycled(const std::vector<Entry>& entries, int ranks) {
    std::vector<Entry> all;
    for (int rank = 0; rank < ranks && !entries.empty(); ++rank) all.push_back(entries[rank % entries.size()]);
    return all;
}

}  // namespace tilebind
