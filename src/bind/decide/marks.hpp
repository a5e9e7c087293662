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
    // Only a binding that nobody asked for has these, so that one that is asked for can start from the first grant.
    Variables was = {};  ///< The values that it replaced or removed, and the CPUs as "cpus".
    Variables now = {};  ///< What it put in their place.
};

std::string place_of(const Rank& rank);
std::string mark_text(const Mark& mark);
Mark mark_in(const Environment& environment);
bool is_under_a_binding(const Environment& environment);
/// Whether the binding was made for this very rank of this launch.
bool is_bound_already(const Environment& environment, std::string_view id);
/// "#ID" in a scheduler's job, else empty. It ends the id of a binding whose launcher's process is known.
std::string job_suffix(const Environment& environment);
/// Without what an outer binding set for another share, or in another job that submitted this one.
Environment without_leftovers(Environment environment);
/// Adds to the mark how to take back a binding of a process that had this environment and these CPUs.
void record_first_grant(Mark& mark, const Environment& environment, const CpuSet& pinned, const Share& share);
/// As it would be without a binding that nobody asked for. What has been changed since then stays.
Environment before_unasked_binding(Environment environment);
/// Likewise for the CPUs of a process under that binding.
CpuSet before_unasked_binding(const Mark& mark, const CpuSet& cpus);
/// What an outer binding set only because the user had not, where it still stands.
Variables outer_defaults(const Environment& environment);
/// The share that this rank was bound to, as its variables and CPUs show it.
Share marked_share(const Node& node, const Environment& environment, int rank, const CpuSet& cpus);

}  // namespace tilebind
