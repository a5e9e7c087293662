#pragma once

#include "tilebind/assignment.hpp"

// What a binding leaves in the environment, so that a later one in the same rank, or further in, knows of it.
namespace tilebind {

inline constexpr const char* mark_variable = "TILEBIND_BOUND";
inline constexpr const char* defaults_variable = "TILEBIND_DEFAULTS";
inline constexpr const char* part_variable = "TILEBIND_PART";

/// "Hydra:3/12".
std::string rank_id(const Rank& rank);

struct Mark {
    std::string id;                    ///< As `id_of` gives it.
    std::string place;                 ///< "3/12": the rank as it was planned, which may have been typed.
    std::vector<std::string> options;  ///< As `option_words` gives them: the request in force.
    bool is_unasked = false;           ///< A site's plugin made it.
    // These let a later binding start from what the process had before this one.
    std::string job = {};   ///< The scheduler's id for the job in which it was made.
    std::string step = {};  ///< Likewise for the launch.
    CpuSet cpus_before = {};
    CpuSet cpus_after = {};
    Variables before = {};  ///< The values that it replaced or removed.
    Variables after = {};   ///< Those that it wrote.
};

std::string place_of(const Rank& rank);
std::string mark_text(const Mark& mark);
Mark mark_in(const Environment& environment);
bool is_under_a_binding(const Environment& environment);
/// Whether the binding was made for this very rank of this launch.
bool is_bound_already(const Environment& environment, std::string_view id);
/// Without what an outer binding set for another share. A count of one thread suits every share, so it stays.
Environment without_leftovers(Environment environment);
/// Adds to the mark how to take back a binding of a process that had this environment and these CPUs.
void record_changes(Mark& mark, const Environment& environment, const CpuSet& pinned, const Share& share);
/// As it would be without the bindings of other jobs, which a bound rank passes on when it submits one.
Environment without_other_jobs_bindings(Environment environment);
/// As it would be without a binding that nobody asked for. What has been changed since then stays.
Environment before_unasked_binding(Environment environment);
/// Likewise for the CPUs of a process under that binding.
CpuSet before_unasked_binding(const Mark& mark, const CpuSet& cpus);
/// What an outer binding set only because the user had not, where nothing has changed it since.
Variables outer_defaults(const Environment& environment);
/// Likewise for a share that is about to be applied.
Variables defaults_of(const Share& share);
/// The variable from which a later binding learns of these; or nothing, if there are none.
Variables defaults_record(const Variables& defaults);

/// The share that this rank was bound to, as its variables and CPUs show it.
Share marked_share(const Node& node, const Environment& environment, int rank, const CpuSet& cpus);

}  // namespace tilebind
