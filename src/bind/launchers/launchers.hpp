#pragma once

#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "base/names.hpp"
#include "launchers/launch.hpp"
#include "tilebind/rank.hpp"

// All that is particular to a launcher.
namespace tilebind {

/// A question to one variable. Every answer is no while it is unset or empty.
struct Sign {
    enum class Test { is_set, contains, lacks, is_above_one };
    std::string_view name = {};
    Test test = Test::is_set;
    std::string_view text = {};

    [[nodiscard]] bool shows_in(const Environment& environment) const;
};

/// What a launcher tells only when it is asked. tilebind holds the answers as variables, and passes none of them on.
namespace launcher_answer {
inline constexpr const char* ranks = "TILEBIND_TOLD_RANKS";  ///< On this node.
inline constexpr const char* node = "TILEBIND_TOLD_NODE";    ///< Among the launch's, from 0.
inline constexpr const char* world_size = "TILEBIND_TOLD_WORLD_SIZE";
inline constexpr const char* gpus_per_rank = "TILEBIND_TOLD_GPUS_PER_RANK";
/// The job's, where the launcher has not kept it to them: their positions among the launcher's own cores.
inline constexpr const char* cores = "TILEBIND_TOLD_CORES";
inline constexpr std::array all{ranks, node, world_size, gpus_per_rank, cores};
}  // namespace launcher_answer

/// Runs a command and gives its output, which is empty if it fails.
using CommandRunner = std::function<std::string(const std::vector<std::string>& words)>;

/// What shows, beside its local rank, that a launcher started this process.
enum class Confirm {
    always,
    by_sign,               ///< One of `signs` is set: LOCAL_RANK is also a name that job scripts export.
    by_default,            ///< It has a size, and no other launcher is there.
    in_step,               ///< A step has a size, an id or a rank above 0; a batch script carries rank 0 alone.
    unless_in_slurm_step,  ///< Slurm's plugin for Cray sets the same variables, and the sign to "job.step".
};

enum class RankRule {
    plain,
    maybe_virtual,  ///< Every worker may be told 0. Its world rank tells, if all `node_count` nodes are full.
};

enum class SizeRule {
    plain,
    or_per_device,  ///< Else `other_size`. Old releases give neither, and one rank a device is then assumed.
    even_share,     ///< What it has told. Else the world size over `node_count`, where no other split can be.
    list_by_node,   ///< Entry `node_number` of a list such as "2(x3),1".
};

/// Where the CPUs of the whole launch are found, within the cgroup's.
enum class CpuRule {
    launchers_own,  ///< The affinity of its process.
    cgroup,         ///< Its process is a daemon that a site may set aside.
    pin,            ///< It may give each rank CPUs for good, and does not say.
};

/// How often its programs select the GPU with the number LOCAL_RANK.
enum class LocalRankUse { rarely, often, always };

/// The variables in which a launcher tells each process its rank. Rank and size always come from the same launcher.
struct RankVariables {
    std::string_view local;
    std::string_view local_size = {};
    std::string_view world = {};
    std::string_view world_size = {};
    Confirm confirm = Confirm::always;
    Names signs = {};
    RankRule rule = RankRule::plain;
    SizeRule size_rule = SizeRule::plain;
    std::string_view other_size = {};     ///< Holds the local size in releases that lack `local_size`.
    std::string_view node_count = {};     ///< How many nodes the launch has.
    std::string_view node_number = {};    ///< Which of them this is, from 0.
    std::string_view local_members = {};  ///< Lists the world ranks on this node. It goes before the size.
    std::string_view size_advice = "N";   ///< What to give --ranks.
    /// Finds what its variables leave out, as those of `launcher_answer`.
    Variables (*ask)(const Environment&, const CommandRunner&) = nullptr;
};

/// The names by which its own processes are known.
struct LauncherProcesses {
    Names commands = {};       ///< What users type.
    Names daemons = {};        ///< Those that start ranks, by their whole names.
    Names node_commands = {};  ///< What it has a scheduler start on each node, beside those.
    Names prefixes = {};       ///< How their names start, where other programs have such names too.
    Names script_titles = {};  ///< In the title of a daemon that starts a script or a shell, and no rank.
};

/// How its own default pins are told from those that the user asked for.
struct PinSigns {
    CpuRule job_cpus = CpuRule::launchers_own;
    /// Those of all its ranks on the node, where it tells each rank of them. They go before `job_cpus`.
    std::optional<CpuSet> (*listed_cpus)(const Launch&, int ranks) = nullptr;
    /// Whether the rank's pin can be this launcher's default. Null for one that pins no rank unasked.
    bool (*may_be_default)(const Launch&) = nullptr;
    std::string_view flag = {};           ///< A flag whose pins cannot be told from a list of CPUs.
    std::array<Sign, 5> list_signs = {};  ///< The user gave it a list of CPUs.
    Names list_words = {};                ///< The same, in its process's arguments.
};

/// What it tells of the GPUs that it has handed out.
struct GpuSigns {
    Sign differ_by_rank = {};         ///< Ranks may have been given different ones.
    Sign are_own = {};                ///< The mask is this rank's alone.
    std::string_view job_count = {};  ///< A mask of so many devices is the whole job's.
    Sign none_asked = {};             ///< The job asked for no GPU.
    std::string_view flags = {};      ///< How it would have asked.
};

/// The variables by which the ranks of one launch know each other.
struct LaunchSigns {
    bool starts_together = true;
    Names id = {};       ///< Name a launch even where the launcher's process is not found.
    Names details = {};  ///< Tell launches of one process or id apart.
};

/// What it tells of the programs that it starts, and what it does to them.
struct ProgramSigns {
    Sign several = {};            ///< The line has several programs, each with options of its own.
    bool hides_several = false;   ///< It starts several programs without a sign of that.
    bool get_one_thread = false;  ///< It sets OMP_NUM_THREADS=1 unless the user had set it.
    LocalRankUse select_local_rank = LocalRankUse::rarely;
};

struct Launcher {
    std::string_view name;
    RankVariables rank;
    LauncherProcesses processes = {};
    PinSigns pins = {};
    GpuSigns gpus = {};
    LaunchSigns launch = {};
    ProgramSigns programs = {};
};

/// For a launcher that gives no sign of its pins.
inline bool may_make_any_pin(const Launch& /*launch*/) { return true; }

/// Each is defined in a file of this folder.
extern const Launcher torchrun_launcher, deepspeed_launcher, horovod_launcher, open_mpi_launcher, hydra_launcher,
    mvapich2_launcher, mvapich_launcher, pals_launcher, pals_pmi_launcher, jsrun_launcher, parsl_launcher,
    flux_launcher, slurm_launcher, script_launcher;

/// Likelier to be the inner one first.
const std::vector<Launcher>& launchers();

/// Whether the program, by path or name, starts ranks of its own.
bool is_launcher_command(std::string_view program);
/// Whether the program is a launcher's process for a whole node.
bool is_launcher_daemon(std::string_view program);

}  // namespace tilebind
