// Tells whose flags a launch is written in, and reads them with what its job and its variables add.
#include "predict/read_launch.hpp"

#include "base/text.hpp"
#include "predict/prefixes.hpp"
#include "simulators/worker_line.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// The launchers that go by this name. Several call themselves mpiexec.
std::vector<const Dialect*> dialects_called(const Word& word) {
    const auto name = base_name(word);
    auto called = filtered(dialects(), [&](const Dialect* dialect) { return is_among(name, dialect->commands); });
    if (!called.empty() || (!name.starts_with("mpiexec") && !name.starts_with("mpirun"))) return called;
    return filtered(dialects(), &Dialect::is_mpiexec);
}

/// A variable where the flags end may hold more of them, or the program.
void check_program(LaunchLine& line, const std::vector<Word>& program) {
    if (program.empty()) return;
    const auto& first = program.front();
    for (const char* mark : {"\u2013", "\u2014", "\u2212", "\u201C", "\u2018"})
        if (first.text.starts_with(mark))
            refuse("{} starts with a typographic dash or quote; type it again in ASCII", shown(first.text));
    if (!is_one_mark(first.value())) return;
    if (program.size() > 1) {
        std::span<const Word> rest = std::span(program).subspan(1);
        const bool path =
            rest[0].text.starts_with("./") || rest[0].text.starts_with('/') || rest[0].text.starts_with("python");
        const auto flag = rest.size() > 1 ? take_flag(*line.dialect->syntax, rest) : std::nullopt;
        if (path || (flag && flag->meaning != Meaning::unrelated))
            refuse_unexpanded(first.unexpanded, "it stands where the launcher reads flags");
    }
    // In a script, the verdict names it as not judged.
    if (!line.is_in_script)
        line.notes.push_back(fmt::format("{} is taken for the program; if it holds flags or a wrapper, write it out",
                                         printable(first.unexpanded)));
}

/// The word behind it may be its value or the program. `is_value` settles that where the words themselves do not.
Flag take_unknown_flag(std::span<const Word>& words, bool is_value, LaunchLine& line) {
    Flag flag{Meaning::unknown, words[0].text.substr(0, words[0].text.find('=')), {}, words[0].typed, false,
              {words[0].place}};
    const bool may_have_value = !holds(words[0].text, '=') && words.size() > 2 && !words[1].text.starts_with('-');
    const bool is_number = may_have_value && all_digits(words[1].text);
    if (may_have_value && !is_number && line.open_flag.empty()) line.open_flag = flag.name;
    const bool has_value = may_have_value && (is_number || is_value);
    if (has_value) flag.places.push_back(words[1].place);
    words = words.subspan(has_value ? 2 : 1);
    return flag;
}

/// Gives `--mca NAME VALUE` and `-o NAME=VALUE` the meaning of their name.
Flag resolved(const Dialect& dialect, Flag flag) {
    if (flag.meaning != Meaning::setting) return flag;
    const auto equals = flag.value.text.find('=');
    flag.name = flag.value.text.substr(0, equals);
    flag.meaning = meaning_of_setting(*dialect.syntax, flag.name);
    flag.value.text.erase(0, equals == std::string::npos ? equals : equals + 1);
    return flag;
}

std::vector<Flag> take_flags(LaunchLine& line, std::span<const Word>& words, bool with_values) {
    const auto& dialect = *line.dialect;
    std::vector<Flag> flags;
    while (!words.empty() && words[0].text.starts_with('-')) {
        if (words[0].text == "--") {
            words = words.subspan(1);
            break;
        }
        const auto flag = take_flag(*dialect.syntax, words);
        flags.push_back(flag ? resolved(dialect, *flag) : take_unknown_flag(words, with_values, line));
    }
    return flags;
}

/// `with_values` says whether flags that are not known take one.
void read_parts(LaunchLine& line, std::span<const Word> words, bool with_values) {
    for (bool more = true; more;) {
        auto& part = line.parts.emplace_back(LinePart{take_flags(line, words, with_values), {}});
        const auto colon = std::ranges::find_if(words, [](const Word& word) { return word.typed == ":"; });
        part.program.assign(words.begin(), colon);
        more = colon != words.end();
        if (more) words = {colon + 1, words.end()};
    }
}

/// The launches in a job of Flux's inherit none of its options, but they run on the nodes as those have left them.
void read_flux_job(LaunchLine& line, const BatchJob& job) {
    for (const auto& directive : job.flags) {
        const auto flag = resolved(dialect_named("flux"), directive);
        const bool is_open = flag.meaning == Meaning::unknown && line.dialect->allocates;
        if (is_open || flag.meaning == Meaning::other_gpus) line.defaults.push_back(flag);
    }
}

/// Other launchers than the scheduler's own learn only the counts from it.
void read_job(LaunchLine& line, const BatchJob& job) {
    const bool is_own = line.dialect->reads_directives && job.scheduler == BatchJob::Scheduler::slurm;
    if (job.scheduler == BatchJob::Scheduler::flux) read_flux_job(line, job);
    if (line.dialect->allocates && !is_own) return;
    for (const auto& flag : job.flags)
        if (is_own || flag.meaning == Meaning::unknown ||
            (flag.meaning >= Meaning::ranks && flag.meaning <= Meaning::per_node))
            line.defaults.push_back(flag);
    if (!is_own && job.scheduler == BatchJob::Scheduler::slurm && job.ranks && !line.has(Meaning::ranks))
        line.defaults.push_back({Meaning::ranks, "--ntasks", {std::to_string(*job.ranks), ""}, ""});
}

/// A launch may ask for less than its job, and for counts that its job's do not fit.
void let_own_flags_win(LaunchLine& line) {
    const auto drop = [&](Meaning meaning) {
        std::erase_if(line.defaults, [&](const Flag& flag) { return flag.meaning == meaning; });
    };
    const auto has_own = [&](auto... meanings) { return (line.has_own(meanings) || ...); };
    if (has_own(Meaning::gpus, Meaning::gpus_per_node, Meaning::gres, Meaning::gpus_per_rank))
        for (const auto meaning : {Meaning::gpus, Meaning::gpus_per_node, Meaning::gres}) drop(meaning);
    const bool maps_itself = line.has_own(Meaning::map_by) && line.find(Meaning::map_by)->value.text.starts_with("ppr");
    if (maps_itself || has_own(Meaning::hosts) || (!line.dialect->allocates && has_own(Meaning::per_socket)))
        drop(Meaning::per_node);
    if (!line.dialect->allocates && (maps_itself || has_own(Meaning::per_node, Meaning::per_socket, Meaning::hosts)))
        drop(Meaning::ranks);
    const auto ranks = line.written_count(Meaning::ranks);
    const auto nodes = line.written_count(Meaning::nodes);
    const auto each = line.written_count(Meaning::per_node);
    if (ranks && nodes && each && *ranks > 1LL * *nodes * *each &&
        has_own(Meaning::ranks, Meaning::nodes, Meaning::per_node))
        drop(has_own(Meaning::ranks) ? Meaning::per_node : Meaning::ranks);
}

/// In a script, a value that is not known leaves its part unjudged. In a line alone, it is better written out.
void set_unknown_flags_aside(LaunchLine& line) {
    const auto set_aside = [&](Flag& flag) {
        if (flag.value.unexpanded.empty() || flag.meaning <= Meaning::per_gpu || flag.meaning > Meaning::mem_bind ||
            line.find(flag.meaning) != &flag)
            return;
        line.notes.push_back(printable(
            fmt::format("{} needs the value of {}, which the text does not tell", flag.name, flag.value.unexpanded)));
        const bool counts_gpus = flag.meaning >= Meaning::gpus && flag.meaning <= Meaning::gpus_per_rank;
        flag.meaning = counts_gpus                         ? Meaning::other_launch
                       : flag.meaning == Meaning::gpu_bind ? Meaning::other_gpus
                                                           : Meaning::other_cpus;
    };
    std::ranges::for_each(line.defaults, set_aside);
    for (auto& part : line.parts) std::ranges::for_each(part.flags, set_aside);
    if (line.has(Meaning::per_node) || line.has(Meaning::per_socket) || line.has(Meaning::map_by)) return;
    for (const auto meaning : {Meaning::ranks, Meaning::nodes})
        if (line.has(meaning)) written_out(*line.find(meaning));
}

void read_lead(LaunchLine& line) {
    for (std::size_t at = 0; at < line.lead.size(); ++at) {
        const auto& word = line.lead[at];
        const bool unsets = at > 1 && line.lead[at - 1].text == "-u";
        if (is_assignment(word) || unsets) line.exported.push_back(word);
        if (is_among(base_name(word), {"taskset", "numactl"}))
            line.defaults.push_back({Meaning::other_cpus, word.text, {}, ""});
    }
    for (const auto& word : line.exported) {
        const auto equals = word.text.find('=');
        const auto name = word.text.substr(0, equals);
        const auto meaning = meaning_of_setting(*line.dialect->syntax, name);
        if (!line.is_in_script && holds(variable::read_by_runtimes, name)) written_out({meaning, name, word, ""});
        std::erase_if(line.defaults, [&](const Flag& flag) { return flag.name == name; });
        if (meaning != Meaning::unrelated && equals != std::string::npos)
            line.defaults.push_back({meaning, name, {word.text.substr(equals + 1), "", word.unexpanded}, ""});
    }
}

/// How badly a launcher fits: first by the flags that it lacks, then by those that its manual spells otherwise.
std::pair<int, int> misfit(const LaunchLine& line) {
    std::pair<int, int> counts;
    for (const auto* flag : line.flags()) {
        counts.first += flag->meaning == Meaning::unknown && !flag->places.empty() ? 1 : 0;
        counts.second += flag->is_foreign ? 1 : 0;
        // A launcher's own variable speaks for it.
        if (meaning_of_setting(*line.dialect->syntax, flag->name) != Meaning::unrelated && flag->typed.empty())
            --counts.second;
    }
    return counts;
}

/// The launcher that the name of a module shows, as in "openmpi/5.0.3".
const Dialect* dialect_of_module(const std::string& module) {
    const auto has = [&](const char* text) { return has_text(module, text); };
    if (has("openmpi") || has("ompi") || has("hpcx"))
        return &dialect_named(has("mpi/5") || has("mpi-5") ? "openmpi5" : "openmpi");
    if (module.starts_with("impi") || (has("intel") && has("mpi"))) return &dialect_named("intel");
    if (has("pals")) return &dialect_named("pals");
    return has("mpich") && !has("cray") ? &dialect_named("mpich") : nullptr;
}

const Dialect* dialect_of_modules(const FoundLaunch& found) {
    const Dialect* last = nullptr;
    for (const auto& module : found.modules.names())
        if (const auto* dialect = dialect_of_module(lower(module))) last = dialect;
    return last;
}

/// The launchers that the name may stand for, and the one among them that the script points to.
std::pair<std::vector<const Dialect*>, const Dialect*> candidates(const Node& node, const FoundLaunch& found) {
    const auto& launcher = behind_prefixes(found.command.words)[0];
    auto called = dialects_called(launcher);
    if (called.size() == 1 && !launcher.text.ends_with(".hydra")) return {called, nullptr};
    const auto exports = found.variables->exports();
    const auto* likely = dialect_of_modules(found);
    // PALS is the mpiexec of HPE's machines that run PBS.
    if (found.job->scheduler == BatchJob::Scheduler::pbs && holds(node.nics, Fabric::slingshot, &Nic::fabric))
        likely = &dialect_named("pals");
    for (const auto* dialect : dialects())
        for (const auto* words : {&exports, &found.command.words})
            for (const auto& word : *words)
                if (likely == nullptr && !dialect->own_prefix.empty() && word.text.starts_with(dialect->own_prefix))
                    likely = dialect;
    if (likely != nullptr && !holds(called, likely)) called.push_back(likely);
    return {called, likely};
}

void place_alone(const Node& node, const Environment& /*environment*/, const LaunchLine& /*line*/, LineLayout& layout) {
    layout.cpus.assign(layout.ranks, node.allowed_cpus);
}

LaunchLine line_alone(LaunchLine line, std::span<const Word> words, const BatchJob& job) {
    const auto program = behind_prefixes(words);
    if (is_one_mark(program[0].value())) refuse_unexpanded(program[0].unexpanded, "it may stand for a launcher");
    if (starts_launcher(program) && !read_worker_line(program) && base_name(program[0]) != "tilebind")
        throw UnknownValue(fmt::format("the lines of {} are not predicted; launch `tilebind report` with it",
                                       printable(base_name(program[0]))));
    // The shell's own words must stay in front of a `tilebind run`.
    auto first = std::find_if_not(words.begin(), words.end() - 1, is_assignment);
    while (is_among(first->text, {"time", "exec", "command", "nohup"}) && prefix_length({first, words.end()}) > 0)
        first += static_cast<int>(prefix_length({first, words.end()}));
    line.dialect = &no_launcher;
    line.lead.assign(words.begin(), first);
    line.parts.push_back({{}, {first, words.end()}});
    read_lead(line);
    line.defaults = filtered(job.flags, [](const Flag& flag) { return flag.meaning == Meaning::unknown; });
    line.defaults.push_back({Meaning::per_node, "", {"1", ""}, ""});
    return line;
}

/// The words behind a launcher's name, and behind its subcommand if it has one.
std::span<const Word> behind_name(std::span<const Word> launch, const Dialect& dialect) {
    return launch.subspan(std::min<std::size_t>(std::empty(dialect.subcommands) ? 1 : 2, launch.size()));
}

/// A launcher's line before any flag is read.
LaunchLine unread_line(const FoundLaunch& found) {
    LaunchLine line;
    line.in_background = found.command.in_background;
    line.is_in_script = !found.is_whole_text;
    line.exported = found.variables->exports();
    return line;
}

LaunchLine read_as(const Dialect* dialect, const FoundLaunch& found, LaunchLine line, bool with_values) {
    const std::span words = found.command.words;
    const auto flags = behind_name(behind_prefixes(words), *dialect);
    line.dialect = dialect;
    line.lead.assign(words.begin(), words.end() - count_of(flags));
    read_job(line, *found.job);
    read_lead(line);
    read_parts(line, flags, with_values);
    return line;
}

/// The launchers among `possible` that fit all these launches best, and the number of flags that they lack.
std::pair<std::vector<const Dialect*>, int> best_fitting(const std::vector<const Dialect*>& possible,
                                                         const Dialect* likely,
                                                         std::span<const FoundLaunch* const> launches) {
    std::map<const Dialect*, std::tuple<int, bool, int>> misfits;
    for (const auto* found : launches) {
        const auto start = unread_line(*found);
        for (const auto* dialect : possible) {
            const auto [lacking, foreign] = misfit(read_as(dialect, *found, start, true));
            auto& [all_lacking, is_unlikely, all_foreign] = misfits[dialect];
            all_lacking += lacking;
            is_unlikely = likely != nullptr && dialect != likely;
            all_foreign += foreign;
        }
    }
    auto best = all_least(possible, [&](const Dialect* dialect) { return misfits[dialect]; });
    const int lacking = std::get<0>(misfits[best.front()]);
    return {std::move(best), lacking};
}

void require_followed(const FoundLaunch& found) {
    if (const auto& command = found.variables->unfollowed; !command.empty())
        throw UnknownValue(printable(fmt::format("what `{}` does to the commands behind it is not followed", command)));
    if (const auto& prefix = found.job->unread_directives; !prefix.empty())
        throw UnknownValue(
            fmt::format("the {} lines are not read, so the job's nodes, CPUs and GPUs are not known; if it has whole "
                        "nodes, give its launch line alone with --command",
                        prefix));
}

bool is_list(const Flag* flag) {
    if (flag == nullptr) return true;
    const auto value = lower(trim(flag->value.text));
    return value.ends_with("depth") || value.ends_with("none") || has_text(value, "list:") ||
           has_text(value, "mask:") || has_text(value, "_cpu:") || has_text(value, "_gpu:");
}

}  // namespace

const FlagSyntax no_flags{};
const Dialect no_launcher{.name = "none", .title = "no launcher", .syntax = &no_flags, .place = place_alone};

std::vector<LaunchLine> read_launch(const Node& node, const FoundLaunch& found, const Dialect* dialect) {
    require_followed(found);
    const auto launch = behind_prefixes(found.command.words);
    const auto start = unread_line(found);
    const auto called = dialects_called(launch[0]);
    const bool reads_files = found.sources_unread_file || !found.modules.names().empty();
    if (called.empty() && reads_files && found.job->ranks_per_node > 1 && !names_program(launch))
        throw UnknownValue(fmt::format(
            "the job asks for several tasks, and {} may be a function that launches them, from a file that is not read",
            printable(launch[0].text)));
    if (called.empty()) return {line_alone(start, found.command.words, *found.job)};

    auto fitting = found.dialects;
    if (dialect != nullptr && (called.size() > 1 || !start.is_in_script)) fitting = {dialect};
    if (fitting.empty()) {
        const auto [possible, likely] = candidates(node, found);
        fitting = best_fitting(possible, likely, std::array{&found}).first;
    }
    std::vector<LaunchLine> readings;
    for (const auto* one : fitting) {
        readings.push_back(read_as(one, found, start, true));
        if (!readings.back().open_flag.empty()) readings.push_back(read_as(one, found, start, false));
    }
    for (auto& line : readings) {
        for (const auto& part : line.parts) check_program(line, part.program);
        let_own_flags_win(line);
        if (line.is_in_script) set_unknown_flags_aside(line);
    }
    return readings;
}

void agree_on_launchers(const Node& node, std::span<FoundLaunch> launches) {
    // Another folder, or another MPI's module, may hold another launcher.
    std::map<std::pair<std::string, const Dialect*>, std::vector<FoundLaunch*>> groups;
    for (auto& found : launches) {
        const auto& name = behind_prefixes(found.command.words)[0];
        if (dialects_called(name).size() < 2) continue;
        groups[{name.text.substr(0, name.text.rfind('/') + 1), dialect_of_modules(found)}].push_back(&found);
    }
    for (const auto& [kind, members] : groups) try {
            std::map<std::string_view, const FoundLaunch*> by_key;
            for (const auto* member : members) by_key.emplace(member->key, member);
            const auto distinct = transformed(by_key, [](const auto& entry) { return entry.second; });
            const auto [possible, likely] = candidates(node, *members.back());
            const auto [fitting, lacking] = best_fitting(possible, likely, distinct);
            // Branches for several machines may each have their own.
            if (lacking > 0) continue;
            for (auto* member : members) member->dialects = fitting;
        } catch (const Error&) {
            continue;  // Each is read by itself, and one of them then gets this error.
        }
}

std::span<const Word> behind_launcher(std::span<const Word> words) try {
    const auto launch = behind_prefixes(words);
    const auto called = dialects_called(launch[0]);
    if (called.empty()) return launch;
    if (holds(words, ":", &Word::text)) return {};
    std::optional<std::span<const Word>> shortest;
    for (const auto* dialect : called) {
        LaunchLine line;
        line.dialect = dialect;
        auto rest = behind_name(launch, *dialect);
        const auto flags = take_flags(line, rest, true);
        if (!holds(flags, Meaning::unknown, &Flag::meaning) && (!shortest || rest.size() < shortest->size()))
            shortest = rest;
    }
    return shortest.value_or(std::span<const Word>());
} catch (const Error&) {
    return {};
}

std::vector<LaunchLine> typed_launch(const std::vector<Flag>& flags, const Dialect* dialect) {
    LaunchLine line;
    line.is_typed = true;
    line.parts.emplace_back();
    for (const auto& flag : flags) line.overrides.push_back(resolved(dialect_named("openmpi"), flag));
    const auto* mapping = line.has(Meaning::map_by) ? line.find(Meaning::map_by) : line.find(Meaning::bind_to);
    const bool asks_slurm = std::ranges::any_of(flags, [](const Flag& flag) {
        return flag.meaning >= Meaning::per_gpu && flag.meaning <= Meaning::gpus_per_rank;
    });
    const bool fits_pals =
        !asks_slurm && is_list(line.find(Meaning::cpu_bind)) && is_list(line.find(Meaning::gpu_bind));
    const auto* likeliest = mapping == nullptr                ? (fits_pals ? "pals" : "slurm")
                            : mapping->name.starts_with("--") ? "openmpi"
                                                              : "mpich";
    line.dialect = dialect != nullptr ? dialect : &dialect_named(likeliest);
    return {line};
}

}  // namespace tilebind
