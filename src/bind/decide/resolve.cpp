#include "base/text.hpp"
#include "decide/marks.hpp"
#include "launchers/launchers.hpp"

namespace tilebind {

Binding resolve(const Assignment& assignment, std::string_view program) {
    const auto& share = assignment.share;
    Binding binding{std::nullopt, MemoryPolicy::first_touch, share.memory, {}, share.unset};
    if ((!share.keep_cpus || assignment.restores_cpus) && !assignment.is_standing) binding.cpus = share.cpus;
    if (share.binds_memory() && !assignment.is_standing) binding.memory_policy = share.memory_policy;
    if (assignment.resets_memory) binding.memory_policy = MemoryPolicy::none;
    // Each rank that a launcher starts would take a thread count or a NIC table that was meant for all of them
    // together.
    const bool starts_ranks = is_launcher_command(program);
    std::vector<std::string> defaults;
    for (const auto& [name, value] : share.env) {
        const bool is_default = holds(share.defaults, name);
        if (is_default && starts_ranks) {
            binding.unset.push_back(name);
            continue;
        }
        binding.set.emplace_back(name, value);
        if (is_default) defaults.push_back(fmt::format("{}={}", name, value));
    }
    std::ranges::sort(defaults);
    binding.set.emplace_back(defaults_variable, joined(defaults, " "));
    binding.set.emplace_back(mark_variable, assignment.mark.empty() ? rank_id(assignment.rank) : assignment.mark);
    return binding;
}

Variables exported_variables(const Assignment& assignment) { return resolve(assignment).set; }

}  // namespace tilebind
