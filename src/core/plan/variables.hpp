#pragma once

#include <span>
#include <string_view>

#include "tilebind/plan.hpp"

// The one table of the variables that a binding writes or removes.
namespace tilebind {

/// What the variables that name a rank's device are made from.
struct DeviceFacts {
    const Environment& inherited;
    std::string indices;  ///< Of its devices, among those that it is shown.
    bool is_masked;       ///< The binding decides what it is shown.
    bool sees_others;
    bool has_peers;
    int place;  ///< Among the ranks that share its device.
    int sharing;
};

struct BindingVariable {
    enum class Kind {
        mask,    ///< A GPU runtime reads it. An inherited value is a grant.
        result,  ///< It tells the program what the rank got.
        tuning,  ///< It is for a library, and meant for one rank. A value that the user set stands.
    };
    const char* name;
    unsigned subject;  ///< A bit of `affects`.
    Kind kind;
    /// The options, as NAME or NAME=VALUE, that replace the user's value. As defaults they give way to it instead.
    std::vector<std::string_view> replaced_by = {};
    std::string_view only_value = {};  ///< Unless empty, the one value of the user's that they replace.
    std::string_view cpu_lists = {};   ///< A shell's patterns for the values that may name CPUs.
    /// Its value in a rank with a GPU, or empty for none. Null where a stage of the planner writes it.
    std::string (*derive)(const char* name, const DeviceFacts&) = nullptr;
};

std::span<const BindingVariable> binding_variables();
/// Null for a variable that no binding touches.
const BindingVariable* binding_variable(std::string_view name);
/// Whether `--num-threads` writes it.
bool sizes_a_pool(const BindingVariable& row);
/// Whether a library starts as many threads as it says.
bool counts_threads(const BindingVariable& row);
/// Its bit of `affects`, or 0.
unsigned subject_of(std::string_view name);
bool sets(const Variables& variables, std::string_view name);
/// Empty if they do not set it.
std::string value_in(const Variables& variables, std::string_view name);

}  // namespace tilebind
