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
    line.notes.push_back(fmt::format("{} is taken for the program; if it holds flags or a wrapper, write it out",
                                     printable(first.unexpanded)));
}

Flag take_unknown_flag(std::span<const Word>& words) {
    Flag flag{Meaning::unknown, words[0].text.substr(0, words[0].text.find('=')), {}, words[0].typed};
    // A word between two flags can only be a value.
    const bool has_value = !holds(words[0].text, '=') && words.size() > 2 && !words[1].text.starts_with('-') &&
                           !holds(words[1].text, '/') && words[2].text.starts_with('-');
    if (has_value) flag.typed += ' ' + words[1].typed;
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

std::vector<Flag> take_flags(const Dialect& dialect, std::span<const Word>& words) {
    std::vector<Flag> flags;
    while (!words.empty() && words[0].text.starts_with('-')) {
        if (words[0].text == "--") {
            words = words.subspan(1);
            break;
        }
        const auto flag = take_flag(*dialect.syntax, words);
        flags.push_back(flag ? resolved(dialect, *flag) : take_unknown_flag(words));
    }
    return flags;
}

void read_parts(LaunchLine& line, std::span<const Word> words) {
    for (bool more = true; more;) {
        auto& part = line.parts.emplace_back(LinePart{take_flags(*line.dialect, words), {}});
        const auto colon = std::ranges::find_if(words, [](const Word& word) { return word.typed == ":"; });
        part.program.assign(words.begin(), colon);
        more = colon != words.end();
        if (more) words = {colon + 1, words.end()};
    }
}

/// Other launchers than the scheduler's own learn only the counts from it.
void read_job(LaunchLine& line, const BatchJob& job) {
    const bool is_own = line.dialect->reads_directives && job.scheduler == BatchJob::Scheduler::slurm;
    if (line.dialect == &no_launcher || (line.dialect->allocates && !is_own)) return;
    for (const auto& flag : job.flags)
        if (is_own || (flag.meaning >= Meaning::ranks && flag.meaning <= Meaning::per_node))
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
        counts.first += flag->meaning == Meaning::unknown ? 1 : 0;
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

/// The launchers that the name may stand for, and the one among them that the script points to.
std::pair<std::vector<const Dialect*>, const Dialect*> candidates(const Node& node, const FoundLaunch& found,
                                                                  const std::vector<Word>& exports,
                                                                  const Word& launcher) {
    auto called = dialects_called(launcher);
    if (called.size() == 1 && !launcher.text.ends_with(".hydra")) return {called, nullptr};
    const Dialect* likely = nullptr;
    for (const auto& module : found.modules.names())
        if (const auto* dialect = dialect_of_module(lower(module))) likely = dialect;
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

LaunchLine line_alone(LaunchLine line, std::span<const Word> words) {
    const auto program = behind_prefixes(words);
    if (is_one_mark(program[0].value())) refuse_unexpanded(program[0].unexpanded, "it may stand for a launcher");
    if (starts_launcher(program) && !read_worker_line(program) && base_name(program[0]) != "tilebind")
        throw UnknownValue(fmt::format("the lines of {} are not predicted; launch `tilebind report` with it",
                                       printable(base_name(program[0]))));
    const auto is_lead = [](const Word& word) {
        return is_assignment(word) || is_among(word.text, {"time", "exec", "nohup"});
    };
    const auto first = std::find_if_not(words.begin(), words.end() - 1, is_lead);
    line.dialect = &no_launcher;
    line.lead.assign(words.begin(), first);
    line.parts.push_back({{}, {first, words.end()}});
    read_lead(line);
    line.defaults = {{Meaning::per_node, "", {"1", ""}, ""}};
    return line;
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
    if (const auto& command = found.variables->unfollowed; !command.empty())
        throw UnknownValue(printable(fmt::format("what `{}` does to the commands behind it is not followed", command)));
    const std::span words = found.command.words;
    const auto launch = behind_prefixes(words);
    LaunchLine start;
    start.in_background = found.command.in_background;
    start.is_in_script = !found.is_whole_text;
    start.exported = found.variables->exports();
    const bool reads_files = found.sources_unread_file || !found.modules.names().empty();
    if (reads_files) start.notes.emplace_back(unread_files_note);
    const auto called = dialects_called(launch[0]);
    if (called.empty() && reads_files && found.job->ranks_per_node > 1 && !names_program(launch))
        throw UnknownValue(fmt::format(
            "the job asks for several tasks, and {} may be a function that launches them, from a file that is not read",
            printable(launch[0].text)));
    if (called.empty()) return {line_alone(std::move(start), words)};
    const auto flags = launch.subspan(std::min<std::size_t>(std::empty(called[0]->subcommands) ? 1 : 2, launch.size()));
    start.lead.assign(words.begin(), words.end() - count_of(flags));

    const auto [possible, likely] = candidates(node, found, start.exported, launch[0]);
    const auto misfit_of = [&, likely = likely](const LaunchLine& line) {
        const auto [lacking, foreign] = misfit(line);
        return std::tuple(lacking, likely != nullptr && line.dialect != likely, foreign);
    };
    const auto read_as = [&](const Dialect* candidate) {
        auto line = start;
        line.dialect = candidate;
        read_job(line, *found.job);
        read_lead(line);
        read_parts(line, flags);
        return line;
    };
    const bool is_told = dialect != nullptr && (called.size() > 1 || !start.is_in_script);
    auto best = all_least(transformed(is_told ? std::vector{dialect} : possible, read_as), misfit_of);
    for (auto& line : best) {
        for (const auto& part : line.parts) check_program(line, part.program);
        let_own_flags_win(line);
        if (line.is_in_script) set_unknown_flags_aside(line);
    }
    return best;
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
