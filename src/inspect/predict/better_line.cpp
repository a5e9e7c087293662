#include "predict/better_line.hpp"

#include "base/text.hpp"
#include "predict/line_change.hpp"
#include "predict/prefixes.hpp"
#include "predict/read_launch.hpp"

namespace tilebind {
namespace {

using Place = Wrappers::Place;

/// Whether a rank's program finds what it found before, and the rank takes nothing that may be another's.
bool is_no_worse(const Node& node, const Placement& before, const Placement& after, bool knows_gpu,
                 const std::vector<DeviceId>& held) {
    // Its GPU may be the one beside which it runs now.
    if (!knows_gpu && node.distance(before.cpus, after.cpus) > same_numa_distance) return false;
    if (!before.visible || !after.visible) return before.roots == after.roots;
    if (!held.empty() && !std::ranges::all_of(*after.visible, [&](DeviceId gpu) { return holds(held, gpu); }))
        return false;
    const bool had_none = before.visible->empty() || before.missing_device;
    return had_none || (before.roots == after.roots && before.visible->size() == after.visible->size());
}

bool starts_the_same(const Judgement& before, const Judgement& after) {
    const auto& one = before.prediction;
    const auto& other = after.prediction;
    if (std::tie(one.layout.ranks, one.layout.nodes, one.layout.job_ranks) !=
        std::tie(other.layout.ranks, other.layout.nodes, other.layout.job_ranks))
        return false;
    // Words inside a script pass through a second shell.
    return !one.wrappers.follows_script || one.program_words == other.program_words;
}

/// Nothing in a binding can mend a lack of ranks, or a program's need to see its peers.
bool is_mended(const Verdict& before, const Verdict& after) {
    const auto may_stay = [&](const Finding& finding) {
        return is_among(finding.kind, {"idle_device", "hidden_peers"}) && has_finding(before, finding.kind);
    };
    const auto was_open = [&](const std::string& part) { return holds(before.not_judged, part); };
    return std::ranges::all_of(after.findings, may_stay) && std::ranges::all_of(after.not_judged, was_open) &&
           (before.findings.empty() || after.findings.size() < before.findings.size());
}

/// Whether the group would be mended, with this command in the place of each member's.
bool mends(LaunchJudge& judge, const LaunchGroup& before, const std::string& command) try {
    const auto& node = judge.node();
    auto launches =
        transformed(before.members, [&](const JudgedLaunch& one) { return in_place_of(node, *one.found, command); });
    std::vector<JudgedLaunch> members;
    for (std::size_t at = 0; at < launches.size(); ++at) {
        const auto& earlier = *before.members[at].judgement;
        if (earlier.line().dialect != &no_launcher)
            launches[at].dialects = transformed(earlier.readings, &LaunchLine::dialect);
        members.push_back({&launches[at], &judge.judge(&launches[at])});
        if (!starts_the_same(earlier, *members.back().judgement)) return false;
    }
    auto after = group_of(node, members, before.held);
    if (after.placements.size() != before.placements.size()) return false;
    auto held = concatenated(before.placements, &Placement::job_devices);
    sort_unique(held);
    const bool knows_gpus = !holds(before.verdict.not_judged, "GPUs") &&
                            before.members[0].judgement->prediction.wrappers.unread_script.empty();
    for (std::size_t rank = 0; rank < after.placements.size(); ++rank)
        if (!is_no_worse(node, before.placements[rank], after.placements[rank], knows_gpus, held)) return false;
    // What a plan does on purpose counts too, such as a GPU that it leaves idle or spare cores on another socket.
    for (auto& placement : after.placements) {
        placement.planned = false;
        if (has_finding(before.verdict, "idle_device")) placement.job_devices = held;
    }
    after.verdict.findings = audit(node, after.placements).findings;
    return is_mended(before.verdict, after.verdict);
} catch (const Error&) {
    return false;
}

/// A part that is not known may be one that a change would break.
bool is_understood(const Judgement* launch) {
    if (launch == nullptr || launch->line().parts.size() != 1 || holds(launch->verdict.not_judged, "CPUs"))
        return false;
    const auto is_open = [](const Flag* flag) {
        return flag->meaning == Meaning::unknown ||
               (flag->meaning >= Meaning::other_cpus && flag->meaning <= Meaning::other_launch);
    };
    return launch->prediction.layout.gpus_known && std::ranges::none_of(launch->line().flags(), is_open);
}

bool has_flag(const JudgedLaunch& launch, const std::function<bool(const Flag&)>& test) {
    return std::ranges::any_of(launch.found->job->flags, test) ||
           std::ranges::any_of(launch.judgement->line().flags(), [&](const Flag* flag) { return test(*flag); });
}

/// A step cannot have more CPUs than its job, nor the memory that would go with them.
bool may_take_more_cpus(const JudgedLaunch& launch, bool is_in_job) {
    const auto& line = launch.judgement->line();
    const bool makes_its_job = launch.found->is_whole_text && !is_in_job;
    const bool is_tied = has_flag(launch, [](const Flag& flag) { return flag.name.starts_with("--mem-per-c"); }) ||
                         holds(line.defaults, Meaning::cpus_per_gpu, &Flag::meaning);
    return makes_its_job || (launch.judgement->prediction.layout.holds_whole_nodes && !is_tied);
}

/// What would keep the ranks from finding tilebind or their program, as words of advice. Empty if nothing would.
std::string obstacle_to_binder(const JudgedLaunch& launch) {
    const auto& line = launch.judgement->line();
    const auto& wrappers = launch.judgement->prediction.wrappers;
    const auto names_container = [](const Flag& flag) {
        return flag.name.starts_with("--container") || flag.name == "--environment";
    };
    const auto is_runtime = [](const Word& word) { return is_container_runtime(base_name(word)); };
    if (has_flag(launch, names_container) || std::ranges::any_of(line.lead, is_runtime) ||
        (wrappers.enters_container && wrappers.place != Place::front))
        return "install tilebind in the container";
    if (has_flag(launch, [](const Flag& flag) {
            return flag.name.ends_with("-bcast") || flag.name.ends_with("-preload-binary");
        }))
        return "copy the program to the nodes yourself";
    const auto* passed = line.find(Meaning::variables);
    const auto resets = [](const Word& word) { return word.text.starts_with("SLURM_EXPORT_ENV"); };
    if (passed != nullptr && !has_text(upper(passed->value.text), "ALL") &&
        (!passed->places.empty() || std::ranges::none_of(line.exported, resets)))
        return "give srun `--export=ALL`";
    if (line.dialect == &no_launcher && launch.found->sources_unread_file &&
        !names_program(behind_prefixes(launch.found->command.words)))
        return "make sure that the command is a program and no shell function";
    return "";
}

std::string in_words(const ChangedLine& changed, const Wrappers& wrappers, std::vector<std::string> steps) {
    if (!changed.dropped.empty()) steps.push_back("drop " + joined(changed.dropped, " and "));
    if (!changed.flags.empty()) steps.push_back(fmt::format("give the launcher `{}`", changed.flags));
    const auto* place =
        wrappers.place == Place::front ? "before the program" : "just before the program, behind its wrapper";
    if (!changed.binder.empty())
        steps.push_back(fmt::format("put `{}` {}", changed.binder,
                                    wrappers.place == Place::behind_launcher ? "before the Python script" : place));
    if (steps.size() > 1) steps.back().insert(0, "and ");
    return printable(joined(steps, ", "));
}

/// The groups that the statement runs in. Empty unless it is all that runs in them, and all that it runs is known.
std::vector<const LaunchGroup*> rounds_of(const JudgedScript& all, const ShellCommand& command) {
    if (!command.is_typed_there || all.script.partly_found.contains(command.source.get())) return {};
    const auto is_its = [&](const JudgedLaunch& one) {
        return one.found->command.is_typed_there && one.found->command.source == command.source;
    };
    std::vector<const LaunchGroup*> rounds;
    for (const auto& group : all.groups) {
        if (std::ranges::none_of(group.members, is_its)) continue;
        for (const auto& member : group.members)
            if (!is_its(member) || !is_understood(member.judgement)) return {};
        rounds.push_back(&group);
    }
    return rounds;
}

/// A paste must give back the bytes that the script has. Tidying up may have taken some from a word, and a terminal
/// would obey a control character.
bool survives_a_paste(const JudgedScript& all, const CommandSource& source) {
    const auto statement = source.statement.in(all.script.text);
    const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n' && c != '\t') || c == 0x7f; };
    const auto is_as_typed = [&](const TextRange& word) { return has_text(all.typed, word.in(all.script.text)); };
    return std::ranges::none_of(statement, is_control) && std::ranges::all_of(source.words, is_as_typed);
}

class LineSearch {
  public:
    LineSearch(LaunchJudge& judge, const JudgedScript& all, const LaunchGroup& group)
        : judge_(judge),
          all_(all),
          group_(group),
          launch_(group.members.front()),
          wrappers_(launch_.judgement->prediction.wrappers),
          changes_(changes_for(judge.node(), *launch_.judgement, group.verdict, judge.choice())) {
        // Each `tilebind run` would take the cores beside that GPU for its own. A scheduler keeps its steps apart.
        const auto is_crowded = [&](const JudgedLaunch& one) { return has_neighbour_on_its_gpus(one, all.launches); };
        if (!launch_.judgement->line().dialect->allocates && std::ranges::any_of(group.members, is_crowded))
            changes_.clear();
    }

    std::optional<BetterLine> line_to_paste() {
        const auto& command = launch_.found->command;
        const auto rounds = rounds_of(all_, command);
        if (rounds.empty() || !survives_a_paste(all_, *command.source)) return std::nullopt;
        for (const auto& change : changes_) {
            const auto is_free = [&](const LaunchGroup* round) {
                const auto& launch = round->members[0];
                const bool fits = change.binder.empty() || takes_binder(launch.judgement->prediction.wrappers);
                return fits && obstacles_to(change, launch).empty();
            };
            if (!std::ranges::all_of(rounds, is_free)) continue;
            const auto changed = changed_line(all_.script.text, command, *launch_.judgement, group_.verdict, change);
            const auto is_sound = [&](const LaunchGroup* round) {
                return mends(judge_, *round, changed->edit.command());
            };
            if (!changed || !std::ranges::all_of(rounds, is_sound)) continue;
            return with_conditions(
                {changed->edit.statement(), std::string(command.source->statement.in(all_.script.text)), "", {}},
                change);
        }
        return std::nullopt;
    }

    /// The change is tried on the launch's words as they expand, wherever they were typed.
    std::optional<BetterLine> advice() try {
        const auto text = joined(launch_.found->command.words, " ", [](const Word& word) { return typed_anew(word); });
        const auto plain = in_place_of(judge_.node(), *launch_.found, text);
        for (const auto& change : changes_) {
            const auto changed = changed_line(text, plain.command, *launch_.judgement, group_.verdict, change);
            if (changed && group_.members.size() == 1 && mends(judge_, group_, changed->edit.command()))
                return with_conditions({"", "", in_words(*changed, wrappers_, obstacles_to(change, launch_)), {}},
                                       change);
        }
        return std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }

  private:
    /// An assignment stays one only if its name is not quoted.
    static std::string typed_anew(const Word& word) {
        const auto value = is_assignment(word) ? word.value().find('=') + 1 : 0;
        return word.value().substr(0, value) + shell_word(word.value().substr(value));
    }

    /// What the reader has to do first.
    [[nodiscard]] std::vector<std::string> obstacles_to(const LineChange& change, const JudgedLaunch& launch) const {
        std::vector<std::string> steps;
        if (change.cpus && !may_take_more_cpus(launch, all_.is_in_job))
            steps.push_back(fmt::format("have the job ask for `--cpus-per-task={}`", *change.cpus));
        if (const auto step = obstacle_to_binder(launch); !change.binder.empty() && !step.empty())
            steps.push_back(step);
        return steps;
    }

    [[nodiscard]] BetterLine with_conditions(BetterLine better, const LineChange& change) const {
        if (change.binder.empty()) return better;
        if (wrappers_.place == Place::behind_launcher && !better.text.empty())
            better.notes.emplace_back("the better line needs tilebind's Python package where the workers run");
        better.guesses_gpu_choice = holds(group_.verdict.not_judged, "GPUs") && group_.placements.size() > 1;
        if (better.guesses_gpu_choice)
            better.notes.emplace_back(
                "the program picks among several GPUs, and --keep-gpus takes rank r to pick GPU r; --gpu-choice states "
                "the rule, to both `run` and `audit`");
        return better;
    }

    LaunchJudge& judge_;
    const JudgedScript& all_;
    const LaunchGroup& group_;
    const JudgedLaunch& launch_;
    const Wrappers& wrappers_;
    std::vector<LineChange> changes_;
};

/// What can be said without a trial, where `tilebind run` in front would not do.
std::string untried_advice(const Wrappers& wrappers) {
    if (wrappers.has_binder) return "";
    if (!wrappers.unread_script.empty())
        return fmt::format(
            "if {} chooses the GPU, tilebind belongs behind it, as `tilebind run --keep-gpus --` just before the "
            "program",
            wrappers.unread_script);
    return wrappers.place == Place::behind_launcher ? fmt::format(
                                                          "tilebind binds these workers with `{} tilebind.torch` "
                                                          "before the Python script, and not as `tilebind run`",
                                                          wrappers.module_flag)
                                                    : "";
}

}  // namespace

BetterLine better_line(LaunchJudge& judge, const JudgedScript& all, const LaunchGroup& group) {
    const auto* launch = group.members.front().judgement;
    if (is_understood(launch)) {
        LineSearch search(judge, all, group);
        if (auto line = search.line_to_paste()) return std::move(*line);
        if (auto words = search.advice()) return std::move(*words);
    }
    return {"", "", untried_advice(launch->prediction.wrappers), {}};
}

}  // namespace tilebind
