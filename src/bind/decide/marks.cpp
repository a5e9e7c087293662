#include "decide/marks.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "plan/variables.hpp"
#include "tilebind/limits.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

constexpr std::string_view was_prefix = "was:";
constexpr std::string_view now_prefix = "now:";

std::string step_of(const Environment& environment) {
    return fmt::format("{}.{}{}", job_suffix(environment), environment.get("SLURM_STEP_ID").value_or(""),
                       environment.get("FLUX_JOB_ID").value_or(""));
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
    auto words = mark.options;
    words.insert(words.begin(), {mark.id, mark.place});
    for (const auto& [prefix, variables] : {std::pair(was_prefix, &mark.was), std::pair(now_prefix, &mark.now)})
        for (const auto& [name, value] : *variables)
            words.push_back(fmt::format("{}{}={}", prefix, name, substituted(value, " ", '\t')));
    return joined(words, " ");
}

Mark mark_in(const Environment& environment) {
    const auto words = split_nonempty(environment.get(mark_variable).value_or(""), ' ');
    if (words.empty()) return {};
    // Release 0.1 wrote the id alone.
    if (words.size() == 1) return {std::string(words[0]), std::string(words[0].substr(words[0].find(':') + 1)), {}};
    Mark mark{std::string(words[0]), std::string(words[1]), {}};
    for (const auto word : std::span(words).subspan(2)) {
        const auto name = word.substr(0, word.find('='));
        if (name == word) continue;
        if (word.starts_with(was_prefix) || word.starts_with(now_prefix))
            (word.starts_with(was_prefix) ? mark.was : mark.now)
                .emplace_back(name.substr(was_prefix.size()), substituted(word.substr(name.size() + 1), "\t", ' '));
        else
            mark.options.emplace_back(word);
    }
    return mark;
}

void record_first_grant(Mark& mark, const Environment& environment, const CpuSet& pinned, const Share& share) {
    auto replaced = share.unset;
    replaced.insert(replaced.end(), {mark_variable, defaults_variable});
    for (const auto& [name, value] : share.env) {
        if (environment.get(name) == value) continue;
        mark.now.emplace_back(name, value);
        replaced.push_back(name);
    }
    for (const auto& name : replaced)
        if (const auto value = environment.get(name)) mark.was.emplace_back(name, *value);
    mark.was.insert(mark.was.end(), {{"cpus", pinned.list()}, {"step", step_of(environment)}});
    mark.now.emplace_back("cpus", (share.keep_cpus ? pinned : share.cpus).list());
}

Environment before_unasked_binding(Environment environment) {
    const auto mark = mark_in(environment);
    if (mark.now.empty()) return environment;
    // In another step a mask is the scheduler's, even if it has the value that the binding gave it.
    const bool is_same_step = Environment().with(mark.was).get("step") == step_of(environment);
    const auto is_taken_back = [&](const std::string& name) {
        const auto* row = binding_variable(name);
        return name == upper(name) && (is_same_step || row == nullptr || row->kind != BindingVariable::Kind::mask);
    };
    environment.unset(mark_variable);
    environment.unset(defaults_variable);
    for (const auto& [name, value] : mark.now)
        if (is_taken_back(name) && environment.get(name) == value) environment.unset(name);
    for (const auto& [name, value] : mark.was)
        if (is_taken_back(name) && !environment.has(name)) environment.set(name, value);
    return environment;
}

CpuSet before_unasked_binding(const Mark& mark, const CpuSet& cpus) {
    const auto was = Environment().with(mark.was);
    const bool is_unchanged = Environment().with(mark.now).get("cpus") == cpus.list() && was.has("cpus");
    return is_unchanged ? CpuSet::parse(was.get("cpus").value_or(""), mark_variable) : cpus;
}

bool is_under_a_binding(const Environment& environment) { return environment.has(mark_variable); }

bool is_bound_already(const Environment& environment, std::string_view id) {
    const auto marked = mark_in(environment).id;
    // Either side may not have found the launcher's process, as in a container.
    const auto without_process = [](std::string_view text) { return text.substr(0, text.find('@')); };
    return marked == id || marked == without_process(id) || without_process(marked) == id;
}

std::string job_suffix(const Environment& environment) {
    for (const char* name : {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"})
        if (const auto id = environment.get(name).value_or(""); !id.empty()) return '#' + without(id, " ");
    return "";
}

Environment without_leftovers(Environment environment) {
    for (const auto& [name, value] : outer_defaults(environment)) environment.unset(name);
    const auto id = mark_in(environment).id;
    const auto job = job_suffix(environment);
    if (!holds(id, '@') || job.empty() || id.ends_with(job)) return environment;
    for (const char* name : {mark_variable, part_variable}) environment.unset(name);
    for (const auto& row : binding_variables())
        if (std::string_view(row.name).starts_with("TILEBIND_")) environment.unset(row.name);
    return environment;
}

Variables outer_defaults(const Environment& environment) {
    Variables standing;
    for (const auto entry : split(environment.get(defaults_variable).value_or(""), ' ')) {
        const auto name = entry.substr(0, entry.find('='));
        if (name != entry && environment.get(name) == entry.substr(name.size() + 1))
            standing.emplace_back(name, entry.substr(name.size() + 1));
    }
    return standing;
}

Share marked_share(const Node& node, const Environment& environment, int rank, const CpuSet& cpus) {
    Share share;
    share.rank = rank;
    share.devices =
        parse_device_names(node, environment.get(variable::assigned_devices).value_or("")).value_or(share.devices);
    share.cpus = cpus;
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
