#include "show/wrapper_script.hpp"

#include <map>

#include "base/text.hpp"
#include "launchers/launchers.hpp"
#include "place/inherited_threads.hpp"
#include "plan/variables.hpp"
#include "show/export_scripts.hpp"
#include "show/variables.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

constexpr std::string_view script_functions = R"(stop() {
    echo "$0: $*" >&2
    exit 125
}
# started RANK SIZE: the first launcher to call is taken for the innermost.
started() {
    if [ -z "$rank" ]; then
        rank=$1 ranks=$2
    elif [ "$1" != "$rank" ] && [ "${2:-1}" != 1 ]; then
        stop "nested launchers call this rank $rank and $1; use tilebind run"
    fi
}
# count_at LIST NODE RANKS: the length of RANKS, or without them that node's entry of a list such as 2(x3),1.
count_at() {
    [ -z "$3" ] || { echo "$3" | awk -F, '{ print NF }' && return; }
    echo "$1" | awk -v node="$2" -F, '{ for (i = 1; i <= NF; i++) { n = split($i, run, /[(x)]+/) > 1 ? run[2] : 1
        if (node < n) { print run[1]; exit }; node -= n } print "unknown" }'
}
# pin MASK: the kernel would silently cut a mask down to the job's cgroup.
pin() {
    case $(taskset -p "$1" $$ 2>&1) in
    *" $1") ;;
    *) stop "written for a whole node, and this job lacks some of the CPUs 0x$1; use tilebind run" ;;
    esac
}
rank='' ranks=''
)";

std::string value_of(std::string_view name, std::string_view otherwise = "") {
    return fmt::format("${{{}:-{}}}", name, otherwise);
}

std::string confirmation(const Launcher& launcher) {
    auto test = fmt::format(R"([ -n "{}" ])", value_of(launcher.rank.local));
    const auto signs = joined(launcher.rank.signs, "", [](std::string_view name) { return value_of(name); });
    switch (launcher.rank.confirm) {
        case Confirm::always: break;
        case Confirm::by_default:
            return test + fmt::format(R"( && [ -n "{}" ] && [ -z "$rank" ])", value_of(launcher.rank.local_size));
        case Confirm::by_sign: return test + fmt::format(R"( && [ -n "{}" ])", signs);
        case Confirm::in_step:
            return test + fmt::format(R"( && [ "{}{}${}" != 0 ])", signs, value_of(launcher.rank.local_size),
                                      launcher.rank.local);
        case Confirm::unless_in_slurm_step:
            return test + fmt::format(R"( && [ "{}" != "${{SLURM_JOB_ID:-}}.${{SLURM_STEP_ID:-}}" ])", signs);
    }
    return test;
}

std::string rank_expression(const Launcher& launcher) {
    if (launcher.rank.rule == RankRule::plain) return fmt::format("${}", launcher.rank.local);
    const auto size = value_of(launcher.rank.local_size, "1");
    return fmt::format("$(({0} == 0 && {1} == {2} * {3} ? {4} % {3} : {0}))", launcher.rank.local,
                       value_of(launcher.rank.world_size, "-1"), value_of(launcher.rank.node_count, "0"), size,
                       value_of(launcher.rank.world, "0"));
}

/// Empty where the launcher may leave the count out.
std::string size_expression(const Launcher& launcher) {
    switch (launcher.rank.size_rule) {
        case SizeRule::plain: break;
        case SizeRule::or_per_device: return value_of(launcher.rank.local_size, value_of(launcher.rank.other_size));
        case SizeRule::even_share:
            return fmt::format("$(({0} % {1} ? 0 : {0} / {1}))", value_of(launcher.rank.world_size, "0"),
                               value_of(launcher.rank.node_count, "1"));
        case SizeRule::list_by_node:
            return fmt::format(R"sh($(count_at "{}" "{}" "{}"))sh", value_of(launcher.rank.local_size),
                               value_of(launcher.rank.node_number, "0"), value_of(launcher.rank.local_members));
    }
    return value_of(launcher.rank.local_size, "unknown");
}

std::string rank_finding(const Request& request, const Plan& plan) {
    std::string text;
    for (const auto& launcher : launchers()) {
        text += fmt::format("if {}; then # {}\n", confirmation(launcher), launcher.name);
        if (launcher.programs.select_local_rank == LocalRankUse::always && !request.see && !request.keep_gpus &&
            plan.ranks.size() > 1 && !plan.ranks[0].devices.empty())
            text += fmt::format("    [ -n \"$rank\" ] || stop \"for {}, write this script with --see by-rank\"\n",
                                launcher.name);
        if (request.see == See::by_rank && !launcher.rank.world.empty())
            text += fmt::format(R"(    [ -n "${{RANK:-}}" ] || [ -z "{1}" ] || export WORLD_SIZE="{1}")"
                                "\n"
                                R"(    [ -n "${{RANK:-}}" ] || [ -z "{0}" ] || export RANK="{0}")"
                                "\n",
                                value_of(launcher.rank.world), value_of(launcher.rank.world_size));
        if (launcher.programs.get_one_thread && request.threads != Threads::none)
            text +=
                "    [ \"${OMP_NUM_THREADS:-}\" != 1 ] || grep -qz ^OMP_NUM_THREADS= /proc/$PPID/environ || unset "
                "OMP_NUM_THREADS\n";
        text += fmt::format("    started \"{}\" \"{}\"\nfi\n", rank_expression(launcher), size_expression(launcher));
    }
    if (plan.ranks.size() == 1) text += "started 0 1\n";
    return text + fmt::format("[ \"${{ranks:-{0}}}\" = {0} ] || stop \"written for {1} on a node, not $ranks\"\n",
                              plan.ranks.size(), counted(plan.ranks.size(), "rank"));
}

/// A mask that the plan did not know of would be widened. One that counts through all devices hides none.
std::string mask_checks(const Node& node, const Environment& environment) {
    const auto all = visible_leaves(view(node, {}));
    if (all.empty()) return "";
    auto numbers = indices_below(all.size());
    std::string text;
    for (const char* name :
         {variable::ze_mask, variable::cuda_mask, variable::rocr_mask, variable::hip_mask, variable::selector}) {
        const bool is_selector = name == variable::selector;
        if (!is_selector && visible_leaves(view(node, {{name, "9999"}})) == all) continue;
        const auto known = environment.get(name);
        const auto* refusal = "stop \"written for other GPUs than {0}=${0} leaves; use tilebind run\"";
        text += fmt::format("case ${{{}-unset}} in\n", name);
        if (known) text += fmt::format("{}) ;;\n*) ", shell_word(*known));
        if (!known && is_selector) text += "*[0-9]*) ";
        if (!known && !is_selector) text += fmt::format("unset | {}) unset {} ;;\n*) ", fmt::join(numbers, ","), name);
        text += fmt::format(fmt::runtime(refusal), name) + " ;;\nesac\n";
    }
    return text;
}

std::vector<std::string> network_settings() {
    std::vector<std::string> names;
    for (const auto& row : binding_variables())
        if (row.subject == affects::network && row.kind == BindingVariable::Kind::tuning) names.emplace_back(row.name);
    return names;
}

bool sets_default(const Plan& plan, const std::string& name) {
    return std::ranges::any_of(plan.ranks, [&](const Share& share) { return holds(share.defaults, name); });
}

/// By variable: the shell's test that the user has left it to us. The planner itself is asked what overrules each.
std::map<std::string, std::string> default_tests(const Node& node, const Environment& environment,
                                                 const Request& request, const Plan& plan) {
    std::map<std::string, std::string> tests;
    if (!request.num_threads && sets_default(plan, "OMP_NUM_THREADS"))
        tests["OMP_NUM_THREADS"] = value_of("OMP_NUM_THREADS");
    auto overruling = network_settings();
    overruling.insert(overruling.end(), {"CRAY_MPICH_VERSION", "CRAY_MPICH_DIR"});
    for (const auto& users : overruling) {
        if (plan.ranks[0].nic.empty()) break;
        const auto overruled = tilebind::plan(node, environment.with({{users, "set"}}), request);
        for (const auto& name : network_settings())
            if (sets_default(plan, name) && !sets_default(overruled, name))
                tests[name] += fmt::format("${{{}+set}}", users);
    }
    return tests;
}

/// The rules for threads, as far as a script that was written beforehand can follow them: it cannot grow a share.
std::string thread_function(const Node& node, const Request& request) {
    auto counts = whole_job_counts(node);
    sort_unique(counts);
    std::string text = "# threads COUNT: the rank is about to get so many CPUs.\nthreads() {\n";
    for (const auto& row : binding_variables())
        if (counts_threads(row))
            text += fmt::format("    case ${{{0}:-}} in {1}) [ \"${0}\" -le \"$1\" ] || export {0}=\"$1\" ;; esac\n",
                                row.name, fmt::join(counts, " | "));
    // nproc counts the CPUs of the launcher's pin.
    if (request.threads == Threads::none)
        text += fmt::format(
            "    [ -n \"${{OMP_NUM_THREADS:-}}\" ] || [ \"$(nproc)\" -gt {} ] || [ \"$1\" = 1 ] || export "
            "OMP_NUM_THREADS=1\n",
            node.cores.front().cpus.size());
    return text + "}\n";
}

/// Whether a list of CPUs leads out of a share is decided only for the value that the plan knew.
std::string place_checks(const Environment& environment, const Request& request) {
    std::string text;
    for (const auto& row : binding_variables()) {
        if (row.cpu_lists.empty()) continue;
        if (request.threads != Threads::none) {
            text += fmt::format("unset {}\n", row.name);
            continue;
        }
        const auto known = environment.get(row.name).value_or("");
        text += fmt::format(
            "case ${{{0}:-}} in\n{1}) ;;\n{2}) stop \"written without {0}=${0}; unset it, or use tilebind run\" "
            ";;\nesac\n",
            row.name, shell_word(known), row.cpu_lists);
    }
    return text;
}

std::string exports(const Variables& variables, const std::map<std::string, std::string>& tests,
                    std::string_view indent) {
    std::string text;
    for (const auto& entry : variables) {
        const auto guard = tests.contains(entry.first) ? fmt::format(R"([ -n "$users_{}" ] || )", entry.first) : "";
        text += fmt::format("{}{}export {}\n", indent, guard, shell_assignments({entry}));
    }
    return text;
}

}  // namespace

Export wrapper_script(const Node& node, Environment environment, const Request& request) {
    // What the user has set counts as the script runs, not as it is written.
    for (const auto& row : binding_variables())
        if (sizes_a_pool(row)) environment.unset(row.name);
    for (const auto& name : network_settings()) environment.unset(name);
    Export result{plan(node, environment, request), ""};
    const auto& shares = result.plan.ranks;
    auto& script = result.text = fmt::format(
        "#!/bin/sh\n# Binds {} on each whole node of the kind {}. Usage: mpiexec ... THIS-SCRIPT PROGRAM "
        "[ARGUMENT...]\n{}",
        counted(shares.size(), "rank"), shown(node.name), script_functions);
    script += rank_finding(request, result.plan) + mask_checks(node, environment);
    const bool fits_threads = !request.keep_cpus && !request.num_threads;
    if (fits_threads) script += thread_function(node, request);
    if (!request.keep_cpus) script += place_checks(environment, request);
    const auto tests = default_tests(node, environment, request, result.plan);
    for (const auto& [name, test] : tests) script += fmt::format("users_{}={}\n", name, test);
    const auto common = common_variables(shares);
    script += exports(common, tests, "") + "case $rank in\n";
    for (const auto& share : shares) {
        script += fmt::format("{})\n{}", share.rank, exports(own_variables(share, common), tests, "    "));
        for (const auto& name : share.unset)
            script += fmt::format("    [ \"${{{0}:-}}\" != {1} ] || unset {0}\n", name,
                                  shell_word(environment.get(name).value_or("")));
        const auto mask = share.cpus.mask();
        if (fits_threads) script += fmt::format("    threads {}\n", share.cpus.size());
        if (!share.keep_cpus) script += fmt::format("    pin {}\n", mask.substr(mask.find_first_not_of("0x")));
        script += fmt::format("    exec {}\"$@\"\n    ;;\n", binder(share, false));
    }
    script +=
        fmt::format("esac\nstop \"the local rank is ${{rank:-unknown}}, not one of 0 to {}\"\n", shares.size() - 1);
    return result;
}

}  // namespace tilebind
