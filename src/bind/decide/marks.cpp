#include "decide/marks.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "plan/threads.hpp"
#include "plan/variables.hpp"
#include "tilebind/limits.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

std::string job_id(const Environment& environment) {
    for (const char* name : {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"})
        if (const auto id = environment.get(name).value_or(""); !id.empty()) return std::string(id);
    return "";
}

std::string step_id(const Environment& environment) {
    return fmt::format("{}{}", environment.get("SLURM_STEP_ID").value_or(""),
                       environment.get("FLUX_JOB_ID").value_or(""));
}

/// A mark's words are divided by spaces, and one of its values may be an outer mark.
std::string escaped(std::string_view value) {
    std::string word;
    for (const char character : value) {
        if (character == ' ')
            word += "%20";
        else if (character == '%')
            word += "%25";
        else
            word += character;
    }
    return word;
}

std::string unescaped(std::string_view word) {
    std::string value;
    while (!word.empty()) {
        const bool is_space = word.starts_with("%20");
        value += is_space ? ' ' : word[0];
        word.remove_prefix(is_space || word.starts_with("%25") ? 3 : 1);
    }
    return value;
}

/// The inverse of one word of `mark_text`.
void read_word(std::string_view word, Mark& mark) {
    const auto name = word.substr(0, word.find('='));
    if (name == "unasked") mark.is_unasked = true;
    if (name == word) return;
    const auto value = unescaped(word.substr(name.size() + 1));
    if (name == "job")
        mark.job = value;
    else if (name == "step")
        mark.step = value;
    else if (name == "was:cpus")
        mark.cpus_before = CpuSet::parse(value, mark_variable);
    else if (name == "now:cpus")
        mark.cpus_after = CpuSet::parse(value, mark_variable);
    else if (name.starts_with("was:"))
        mark.before.emplace_back(upper(name.substr(name.find(':') + 1)), value);
    else if (name.starts_with("now:"))
        mark.after.emplace_back(upper(name.substr(name.find(':') + 1)), value);
    else
        mark.options.emplace_back(word);
}

/// tilebind's own variables need no record: no one else writes them.
bool is_own_result(std::string_view name) { return name.starts_with("TILEBIND_"); }

/// Undoes a binding, apart from what has been changed since. A scheduler's mask may happen to equal the binding's, so
/// with `has_schedulers_masks` those that it writes stay.
Environment taken_back(const Mark& mark, Environment environment, bool has_schedulers_masks) {
    const auto stays = [&](std::string_view name) {
        return has_schedulers_masks && is_among(name, {variable::cuda_mask, variable::rocr_mask, variable::ze_mask});
    };
    for (const char* name : {mark_variable, defaults_variable, part_variable}) environment.unset(name);
    for (const auto& row : binding_variables())
        if (is_own_result(row.name)) environment.unset(row.name);
    for (const auto& [name, value] : mark.after)
        if (!stays(name) && environment.get(name) == value) environment.unset(name);
    for (const auto& [name, value] : mark.before)
        if (!stays(name) && !environment.has(name)) environment.set(name, value);
    return environment;
}

CpuSet marked_workers(const Environment& environment, int rank) {
    const auto cpus = split(environment.get("CCL_WORKER_AFFINITY").value_or(""), ',');
    const long long each = whole_number(environment.get("CCL_WORKER_COUNT").value_or("")).value_or(0);
    CpuSet own;
    for (auto at = rank * each; at < (rank + 1) * each && at < count_of(cpus); ++at)
        if (const auto cpu = whole_number(cpus[at]); cpu && *cpu < limits::cpus) own.insert(*cpu);
    return own;
}

}  // namespace

std::string place_of(const Rank& rank) { return fmt::format("{}/{}", rank.local, rank.local_size); }

std::string rank_id(const Rank& rank) {
    return fmt::format("{}:{}", rank.launcher.empty() ? "none" : without(rank.launcher, " "), place_of(rank));
}

std::string mark_text(const Mark& mark) {
    std::vector words{mark.id, mark.place};
    append(words, mark.options);
    const auto add = [&](const std::string& name, std::string_view value) {
        words.push_back(name + '=' + escaped(value));
    };
    if (mark.is_unasked) words.emplace_back("unasked");
    if (!mark.job.empty()) add("job", mark.job);
    if (!mark.step.empty()) add("step", mark.step);
    if (mark.is_unasked) add("was:cpus", mark.cpus_before.list());
    add("now:cpus", mark.cpus_after.list());
    // In lower case, so that a search of the environment for a variable does not find the mark too.
    for (const auto& [name, value] : mark.before) add("was:" + lower(name), value);
    for (const auto& [name, value] : mark.after) add("now:" + lower(name), value);
    return joined(words, " ");
}

Mark mark_in(const Environment& environment) try {
    const auto words = split_nonempty(environment.get(mark_variable).value_or(""), ' ');
    if (words.size() < 2) return {};
    Mark mark{std::string(words[0]), std::string(words[1]), {}};
    for (const auto word : std::span(words).subspan(2)) read_word(word, mark);
    return mark;
} catch (const Error&) {
    return {};  // A damaged mark counts as none.
}

void record_changes(Mark& mark, const Environment& environment, const CpuSet& pinned, const Share& share) {
    mark.job = job_id(environment);
    mark.step = step_id(environment);
    mark.cpus_before = pinned;
    mark.cpus_after = share.keep_cpus ? pinned : share.cpus;
    auto replaced = share.unset;
    for (const auto& [name, value] : share.env) {
        if (is_own_result(name) || environment.get(name) == value) continue;
        mark.after.emplace_back(name, value);
        replaced.push_back(name);
    }
    replaced.insert(replaced.end(), {mark_variable, defaults_variable, part_variable});
    for (const auto& row : binding_variables())
        if (is_own_result(row.name)) add_once(replaced, row.name);
    for (const auto& name : replaced)
        if (const auto value = environment.get(name)) mark.before.emplace_back(name, *value);
}

Environment without_other_jobs_bindings(Environment environment) {
    const auto job = job_id(environment);
    if (job.empty()) return environment;
    const Names signs_of_granted_gpus{"SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "CUDA_VISIBLE_DEVICES_ORIG"};
    const bool has_gpus = std::ranges::any_of(signs_of_granted_gpus, [&](auto name) { return environment.has(name); });
    // Each mark that is taken back uncovers a shorter one, or none.
    for (auto mark = mark_in(environment); !mark.id.empty() && mark.job != job; mark = mark_in(environment))
        environment = taken_back(mark, std::move(environment), has_gpus);
    return environment;
}

Environment before_unasked_binding(Environment environment) {
    const auto mark = mark_in(environment);
    if (!mark.is_unasked) return environment;
    const bool is_another_step = mark.step != step_id(environment);
    return taken_back(mark, std::move(environment), is_another_step);
}

CpuSet before_unasked_binding(const Mark& mark, const CpuSet& cpus) {
    return cpus == mark.cpus_after && !mark.cpus_before.empty() ? mark.cpus_before : cpus;
}

bool is_under_a_binding(const Environment& environment) { return environment.has(mark_variable); }

bool is_bound_already(const Environment& environment, std::string_view id) {
    const auto marked = mark_in(environment).id;
    // Either side may not have found the launcher's process, as in a container.
    const auto without_process = [](std::string_view text) { return text.substr(0, text.find('@')); };
    return marked == id || marked == without_process(id) || without_process(marked) == id;
}

Environment without_leftovers(Environment environment) {
    for (const auto& [name, value] : outer_defaults(environment))
        if (name != "OMP_NUM_THREADS" || value != "1") environment.unset(name);
    return environment;
}

Variables outer_defaults(const Environment& environment) {
    Variables defaults;
    for (const auto entry : split(environment.get(defaults_variable).value_or(""), ' ')) {
        const auto name = entry.substr(0, entry.find('='));
        if (name != entry && environment.get(name) == entry.substr(name.size() + 1))
            defaults.emplace_back(name, entry.substr(name.size() + 1));
    }
    return defaults;
}

Variables defaults_of(const Share& share) {
    return filtered(share.env, [&](const auto& entry) { return holds(share.defaults, entry.first); });
}

Variables defaults_record(const Variables& defaults) {
    if (defaults.empty()) return {};
    auto words = assignments_of(defaults);
    std::ranges::sort(words);
    return {{defaults_variable, joined(words, " ")}};
}

Share marked_share(const Node& node, const Environment& environment, int rank, const CpuSet& cpus) {
    Share share;
    share.rank = rank;
    share.devices =
        parse_device_names(node, environment.get(variable::assigned_devices).value_or("")).value_or(share.devices);
    share.cpus = cpus;
    count_inherited_threads(environment, share);
    share.ccl_cpus = marked_workers(environment, rank);
    share.nic = environment.get(variable::assigned_nic).value_or("");
    for (const auto name : split(environment.get(variable::assigned_nics).value_or(share.nic), ','))
        share.nics.emplace_back(name);
    const auto defaults = outer_defaults(environment);
    for (const auto& row : binding_variables()) {
        const auto value = environment.get(row.name);
        const bool is_default = sets(defaults, row.name);
        if (value && (is_default || row.kind != BindingVariable::Kind::tuning))
            share.env.emplace_back(row.name, *value);
        if (is_default) share.defaults.emplace_back(row.name);
    }
    return share;
}

}  // namespace tilebind
