#include "base/text.hpp"
#include "decide/marks.hpp"

namespace tilebind {

Binding resolve(const Assignment& assignment) {
    if (assignment.changes_nothing) return {};
    const auto& share = assignment.share;
    Binding binding{std::nullopt, MemoryPolicy::first_touch, share.memory, {}, share.unset};
    if ((!share.keep_cpus || assignment.restores_cpus) && !assignment.is_standing) binding.cpus = share.cpus;
    if (share.binds_memory() && !assignment.is_standing) binding.memory_policy = share.memory_policy;
    if (assignment.resets_memory) binding.memory_policy = MemoryPolicy::none;
    std::vector<std::string> defaults;
    for (const auto& [name, value] : share.env) {
        const bool is_default = holds(share.defaults, name);
        binding.set.emplace_back(name, value);
        if (is_default) defaults.push_back(fmt::format("{}={}", name, value));
    }
    std::ranges::sort(defaults);
    if (defaults.empty())
        binding.unset.emplace_back(defaults_variable);
    else
        binding.set.emplace_back(defaults_variable, joined(defaults, " "));
    binding.set.emplace_back(mark_variable, assignment.mark.empty() ? rank_id(assignment.rank) : assignment.mark);
    return binding;
}

Variables exported_variables(const Assignment& assignment) { return resolve(assignment).set; }

}  // namespace tilebind
