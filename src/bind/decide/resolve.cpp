#include "base/lists.hpp"
#include "decide/marks.hpp"
#include "plan/variables.hpp"
#include "tilebind/assignment.hpp"

namespace tilebind {

Binding resolve(const Assignment& assignment) {
    if (assignment.changes_nothing) return {};
    const auto& share = assignment.share;
    Binding binding{std::nullopt, MemoryPolicy::first_touch, share.memory, share.env, share.unset};
    if (!assignment.is_in_force) {
        if (!share.keep_cpus || assignment.restores_cpus) binding.cpus = share.cpus;
        if (share.binds_memory()) binding.memory_policy = share.memory_policy;
    }
    if (assignment.resets_memory) binding.memory_policy = MemoryPolicy::none;
    append(binding.set, assignment.marks);
    const bool replaces_marks = sets(assignment.marks, mark_variable);
    if (replaces_marks && !sets(assignment.marks, defaults_variable)) binding.unset.emplace_back(defaults_variable);
    return binding;
}

}  // namespace tilebind
