#include "predict/job_script.hpp"

#include <set>

#include "base/text.hpp"
#include "predict/equal_launches.hpp"
#include "predict/prefixes.hpp"
#include "predict/unknown_programs.hpp"
#include "programs/programs.hpp"
#include "script/pasted_text.hpp"
#include "script/utilities.hpp"
#include "simulators/worker_line.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

/// Each launch that differs is simulated, so their number decides the time. The later rounds of loops have a limit of
/// their own, so that they cannot crowd out the commands behind them.
constexpr int most_commands = 256;
constexpr int most_later_rounds = 512;

/// Such as `srun -N1 mkdir -p /tmp/x`.
bool launches_utility(std::span<const Word> words) {
    for (std::size_t at = 1; at < words.size(); ++at) {
        const auto& before = words[at - 1].text;
        const bool may_be_value = before.starts_with('-') && before.find_first_of("=0123456789") == std::string::npos;
        if (words[at].text.starts_with('-')) continue;
        if (const auto program = behind_prefixes(words.subspan(at)); starts_utility(program)) return true;
        if (!may_be_value && words[at].text != "run") break;
    }
    return false;
}

/// The flags of `sbatch` or `salloc`, which it takes from the words.
std::vector<Flag> take_job_options(std::span<const Word>& words) {
    std::vector<Flag> flags;
    for (words = words.subspan(1); !words.empty() && words[0].text.starts_with('-');) {
        if (words[0].text.starts_with("--wrap")) break;
        if (const auto flag = take_flag(*slurm_dialect.syntax, words))
            flags.push_back(*flag);
        else
            words = words.subspan(1);
    }
    // They are no words of a launch.
    for (auto& flag : flags) flag.places.clear();
    return flags;
}

class ScriptReader {
  public:
    ScriptReader(const Node& node, const Environment& environment) : node_(node), environment_(environment) {}

    void follow_job(const std::string& text, const std::vector<Flag>& options, ShellVariables variables) {
        jobs_.push_back(std::make_shared<BatchJob>(batch_job(node_, environment_, text, options)));
        const auto outer = std::exchange(job_, jobs_.back());
        append(script_.notes, job_->notes);
        set_job_variables(node_, environment_, *job_, variables);
        follow(std::move(variables), [&](Shell& shell) { shell.follow(text); });
        job_ = outer;
    }

    void follow_line(const FoundLaunch& launch, const std::string& line) {
        job_ = launch.job;
        modules_ = launch.modules;
        sources_unread_file_ = launch.sources_unread_file;
        auto variables = *launch.variables;
        for (const auto& [name, variable] : launch.command.hidden) variables.put(name, variable);
        follow(std::move(variables), [&](Shell& shell) { shell.follow(line); });
    }

    JobScript finish() {
        // Beside a launcher, other programs prepare or tidy up. One whose name is unknown may be a launcher.
        auto* kind = std::ranges::find_if(kinds_, [](const Kind& one) { return !one.found.empty(); });
        if (kind == kinds_.end()) return std::move(script_);
        script_.launches = std::move(kind->found);
        script_.unread_lines = kind->unread_lines;
        std::set<int> passed_over;
        for (auto& launch : kind == kinds_.begin() ? kinds_[1].found : std::vector<FoundLaunch>{})
            if (is_one_mark(behind_prefixes(launch.command.words)[0].value()))
                script_.launches.push_back(std::move(launch));
            else
                passed_over.insert(launch.command.line);
        if (!passed_over.empty())
            script_.notes.push_back(
                fmt::format("only launches are judged, and not the programs that start without a launcher, in line {}",
                            fmt::join(passed_over, ", ")));
        std::ranges::stable_sort(script_.launches, [](auto& a, auto& b) { return a.command.line < b.command.line; });
        return std::move(script_);
    }

  private:
    struct Kind {
        std::vector<FoundLaunch> found;
        std::set<int> unread_lines;
        int first_unread = 0;  // The line of the first command past their limit.
        std::set<std::string> keys;
        int commands = 0;  // Those with a key of their own.
        int later_rounds = 0;
    };

    void follow(ShellVariables variables, const std::function<void(Shell&)>& start) {
        if (++depth_ > limits::nesting / 8)
            refuse("scripts start each other more than {} deep; give only the launch", limits::nesting / 8);
        Shell shell(std::move(variables),
                    [this](const ShellCommand& command, ShellVariables& now) { return visit(command, now); });
        start(shell);
        --depth_;
    }

    /// Follows a script that the command starts or submits, if its text is at hand.
    bool follow_inner(const ShellCommand& command, std::span<const Word> words, const ShellVariables& variables) {
        const auto name = base_name(words[0]);
        if (const auto call = script_called(words, variables); call && command.words.size() - words.size() < 3) {
            follow(variables.for_child(), [&](Shell& shell) { shell.follow(*call); });
            return true;
        }
        if (!is_among(name, {"sbatch", "salloc", "qsub"})) return false;
        const auto options = name == "qsub" ? std::vector<Flag>{} : take_job_options(words);
        const auto* file =
            words.empty() ? nullptr : variables.file(words[name == "qsub" ? words.size() - 1 : 0].value());
        auto text = file != nullptr ? *file : command.input;
        if (!words.empty() && words[0].text.starts_with("--wrap"))
            text = words[0].text == "--wrap" && words.size() > 1
                       ? words[1].value()
                       : words[0].value().substr(std::min<std::size_t>(7, words[0].text.size()));
        if (name == "salloc") {
            text.clear();
            for (const auto& word : words) text += shell_word(word.value()) + ' ';
        }
        if (!text.empty() && !is_one_mark(text)) follow_job(text, options, variables.for_child());
        return true;
    }

    /// False past the limits, and for a command that an earlier one's verdict has to stand for.
    static bool makes_room(Kind& kind, const FoundLaunch& launch, bool is_first_round) {
        const bool is_known = kind.keys.contains(launch.key);
        if (is_first_round && is_known) return count_of(kind.found) < most_commands;
        auto& count = is_first_round ? kind.commands : kind.later_rounds;
        if (count == (is_first_round ? most_commands : most_later_rounds)) {
            // One line tells where the judging of commands ends.
            const bool is_told = is_first_round && kind.unread_lines.contains(kind.first_unread);
            if (is_first_round && !is_told) kind.first_unread = launch.command.line;
            if (!is_known && !is_told) kind.unread_lines.insert(launch.command.line);
            return false;
        }
        ++count;
        return true;
    }

    void keep(Kind& kind, ShellCommand command, const ShellVariables& variables) {
        if (outer_ != nullptr) {
            command.line = outer_->line;
            command.background_job = outer_->background_job;
            command.stretch = outer_->stretch;
            command.in_background = command.in_background || outer_->in_background;
            command.source = outer_->source;
            command.is_typed_there = false;
        }
        FoundLaunch launch{std::move(command), nullptr, job_, modules_, sources_unread_file_};
        launch.key = binding_key(node_, launch, variables);
        const auto place = fmt::format("{} {}\n", launch.command.line, launch.command.offset);
        // Rounds in the background run side by side, so each that can be told apart counts.
        const auto arguments = launch.command.in_background ? joined(launch.command.words, "\n", &Word::text) : "";
        const bool is_new_round = rounds_.insert(place + launch.key + arguments).second;
        if (!is_new_round) return;
        const bool is_first_round = commands_.insert(place).second;
        if (!makes_room(kind, launch, is_first_round)) {
            script_.partly_found.insert(launch.command.source.get());
            return;
        }
        kind.keys.insert(launch.key);
        launch.variables = std::make_shared<ShellVariables>(variables);
        kind.found.push_back(std::move(launch));
    }

    /// Null for a command that starts no program of the job itself.
    Kind* kind_of(const ShellCommand& command, std::span<const Word> words, ShellVariables& variables) {
        if (modules_.follow(node_.site, words, variables)) return nullptr;
        if (is_among(base_name(words[0]), {"source", "."})) {
            sources_unread_file_ = true;
            if (words.size() > 1) script_.sourced = {(outer_ != nullptr ? outer_ : &command)->line, words[1].text};
            return nullptr;
        }
        const auto* const outer = std::exchange(outer_, outer_ != nullptr ? outer_ : &command);
        const bool followed = follow_inner(command, words, variables);
        outer_ = outer;
        if (followed) return nullptr;
        if (starts_launcher(words)) return &kinds_[launches_utility(words) ? 2 : 0];
        return command.is_substituted || starts_utility(words) ? nullptr : &kinds_[1];
    }

    std::optional<std::string> visit(const ShellCommand& command, ShellVariables& variables) {
        const auto words = behind_prefixes(command.words);
        auto* const kind = kind_of(command, words, variables);
        if (kind != nullptr) keep(*kind, command, variables);
        if (command.is_typed_there && outer_ == nullptr) {
            const auto first = first_kinds_.try_emplace(command.source, kind).first;
            if (first->second != kind) script_.partly_found.insert(command.source.get());
        }
        return job_answer(node_, *job_, words);
    }

    const Node& node_;
    const Environment& environment_;
    std::shared_ptr<const BatchJob> job_;
    const ShellCommand* outer_ = nullptr;  // The command of the script itself that led here.
    LoadedModules modules_;
    bool sources_unread_file_ = false;
    std::array<Kind, 3> kinds_;  // Launches, programs without a launcher, and launches of utilities.
    std::vector<std::shared_ptr<const BatchJob>> jobs_;  // A key holds its job's address, which none may take over.
    std::set<std::string> commands_;
    std::set<std::string> rounds_;
    std::map<std::shared_ptr<const CommandSource>, const Kind*> first_kinds_;
    JobScript script_;
    int depth_ = 0;
};

}  // namespace

bool starts_launcher(std::span<const Word> words) {
    const auto name = base_name(words[0]);
    if (words.size() == 2 && is_among(words[1].text, {"--version", "-V", "--help", "-h"})) return false;
    if (name == "flux") return words.size() > 1 && is_among(words[1].text, {"run", "submit"});
    if (name == "tilebind") return words.size() > 1 && words[1].text == "run";
    return read_worker_line(words) || (name != "accelerate" && is_launcher_command(name)) ||
           is_among(name, {"ibrun", "lrun", "mpprun"});
}

bool names_program(std::span<const Word> words) {
    const auto texts = transformed(words, &Word::text);
    return starts_launcher(words) || holds(texts[0], '/') || !words[0].unexpanded.empty() || mentions_python(words) ||
           !traits_of(texts, {}).name.empty();
}

bool starts_utility(std::span<const Word> words) {
    const auto name = base_name(words[0]);
    const bool asks_only =
        words.size() > 1 && (is_among(words[1].text, {"--version", "-V", "--help", "-H", "--hardware", "--show"}) ||
                             (name.starts_with("python") && is_among(words[1].text, {"-c"})) ||
                             (words.size() > 2 && words[1].text == "-m" && is_among(words[2].text, {"pip", "venv"})));
    return asks_only || (is_utility(name) && !words[0].text.starts_with('.')) ||
           (is_among(name, {"tilebind", "flux", "env", "command", "uv", "numactl", "taskset", "accelerate"}) &&
            !starts_launcher(words));
}

JobScript read_job_script(const Node& node, const Environment& environment, std::string_view text,
                          ShellVariables variables) {
    ScriptReader reader(node, environment);
    const auto plain = plain_script(text);
    variables.allow_for(plain.size());
    reader.follow_job(plain, {}, std::move(variables));
    auto script = reader.finish();
    script.text = plain;
    if (script.launches.size() != 1 || trim(plain).starts_with('#') || parse_script(plain).size() != 1) return script;
    script.launches[0].is_whole_text = true;
    // Any other lone word is more likely a slip than a program.
    if (!names_program(behind_prefixes(script.launches[0].command.words))) script.launches.clear();
    return script;
}

FoundLaunch in_place_of(const Node& node, const FoundLaunch& launch, const std::string& command) {
    const Environment none;
    ScriptReader reader(node, none);
    reader.follow_line(launch, command);
    auto script = reader.finish();
    if (script.launches.size() != 1) refuse("{} is not one launch", shown(command));
    auto& other = script.launches[0];
    other.command.in_background = launch.command.in_background;
    other.is_whole_text = launch.is_whole_text;
    other.dialects = launch.dialects;
    return std::move(other);
}

}  // namespace tilebind
