#include "cli/audit.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/drawing.hpp"
#include "cli/script_folder.hpp"
#include "observe/ask.hpp"
#include "probe/models.hpp"
#include "show/json.hpp"
#include "show/tables.hpp"
#include "show/verdicts.hpp"
#include "tilebind/limits.hpp"

namespace tilebind::cli {
namespace {

/// A counter on the terminal, once reading has taken a second.
class Progress {
  public:
    Progress() = default;
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress() {
        if (shown_) write_all(STDERR_FILENO, "\r\033[K");
    }

    void count_line() { ++lines_; }

    /// Returns when the file has something to read.
    void wait_for(int file) {
        using namespace std::chrono_literals;
        for (pollfd wanted{file, POLLIN, 0}; terminal_;) {
            if (std::chrono::steady_clock::now() >= next_) {
                shown_ = write_all(STDERR_FILENO, fmt::format("\rtilebind: {} lines read", lines_));
                next_ = std::chrono::steady_clock::now() + 200ms;
            }
            if (poll(&wanted, 1, 100) != 0) return;
        }
    }

  private:
    bool terminal_ = isatty(STDERR_FILENO) != 0;
    bool shown_ = false;
    std::size_t lines_ = 0;
    std::chrono::steady_clock::time_point next_ = std::chrono::steady_clock::now() + std::chrono::seconds(1);
};

void read_lines(int file, const std::string& name, JobAudit& job, Progress& progress) {
    std::string buffer(2 * limits::line_bytes, '\0');
    std::size_t held = 0;
    for (bool first = true;; first = false) {
        progress.wait_for(file);
        const auto count = read(file, buffer.data() + held, limits::line_bytes / 4);
        if (count < 0)
            refuse("cannot read {}: {}; give a file of `tilebind report` lines", name, system_message(errno));
        std::string_view text(buffer.data(), held + count);
        if (first && (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")))
            refuse("{} is UTF-16 text; save it as UTF-8", name);
        for (auto end = text.find('\n', held); end != std::string_view::npos; end = text.find('\n')) {
            job.read_line(text.substr(0, end));
            progress.count_line();
            text.remove_prefix(end + 1);
        }
        if (count == 0) return job.read_line(text);
        if (text.size() > limits::line_bytes)
            refuse("{} has a line longer than the limit of {} MiB; filter it with `grep tilebind_report`", name,
                   limits::line_bytes >> 20);
        held = text.size();
        std::char_traits<char>::move(buffer.data(), text.data(), held);
    }
}

JobVerdict judge_reports(const Invocation& invocation, const CpuSet& reserved) {
    for (const char* option : {"launcher", "gpu-choice", "slurm"})
        if (invocation.has(option))
            refuse("--{} goes with --command or a launcher's flags; report lines carry their own", option);
    if (invocation.operands.empty() && isatty(STDIN_FILENO) != 0)
        refuse("there is nothing to audit; pipe in `mpiexec ... tilebind report`, name a file, or give --command");
    if (invocation.has("node")) say("--node is not used: report lines carry their own node");
    JobAudit job(reserved);
    Progress progress;
    for (const auto& path : invocation.operands.empty() ? std::vector<std::string>{"-"} : invocation.operands) {
        const Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
        if (!file)
            refuse("cannot read {}: {}; give a file of `tilebind report` lines", shown(path), system_message(errno));
        read_lines(file.get(), path == "-" ? "the input" : shown(path), job, progress);
    }
    return job.finish();
}

std::vector<Word> words_of(const std::vector<std::string>& texts) {
    return transformed(texts, [](const std::string& text) { return Word{text, text}; });
}

std::vector<Flag> typed_flags(const Invocation& invocation) {
    const auto all = words_of(invocation.launcher_flags);
    std::vector<Flag> flags;
    if (const auto ranks = invocation.get("ranks")) flags.push_back({Meaning::per_node, "--ranks", {*ranks, ""}, ""});
    for (std::span<const Word> words = all; !words.empty();) flags.push_back(take_any_flag(words).value());
    return flags;
}

/// The text of a file that is a job script, and not a job's output.
std::optional<std::string> script_in(const std::string& path) {
    if (!is_regular_file(path)) return std::nullopt;
    const auto start = read_start(path, limits::line_bytes + 1);
    const bool is_named =
        path.ends_with(".sh") || path.ends_with(".sbatch") || path.ends_with(".slurm") || path.ends_with(".pbs");
    const auto has = [&](const char* text) { return has_text(start, text); };
    if (has("tilebind_report\"")) return std::nullopt;
    const bool shows = start.find("#!") < 8 || has("#SBATCH") || has("#PBS") || has("#flux:") || has("srun ") ||
                       has("mpiexec ") || has("mpirun ") || has("torchrun ") || has("flux run ");
    return is_named || (shows && (start.size() <= limits::line_bytes || start.starts_with("#!"))) ? std::optional(start)
                                                                                                  : std::nullopt;
}

std::optional<std::string> script_of(const Invocation& invocation) {
    auto script = invocation.get("command");
    if (script == "-") {
        script = read_all(Descriptor(dup(STDIN_FILENO)));
        if (!script) refuse("cannot read the command from the input: {}", system_message(errno));
    }
    if (script || invocation.operands.empty()) return script;
    script = script_in(invocation.operands[0]);
    if (script && invocation.operands.size() > 1)
        refuse("{} is a job script, and those are judged one at a time; leave out {}", shown(invocation.operands[0]),
               shown(invocation.operands[1]));
    return script;
}

/// The one that was named, or that of the job around this command.
std::optional<std::string> release_of_slurm(const Invocation& invocation) {
    if (invocation.has("slurm") || !invocation.environment.has("SLURM_JOB_ID")) return invocation.get("slurm");
    // "slurm 24.11.5"
    const auto answer = answer_of({"srun", "--version"}, invocation.environment, std::chrono::seconds(30));
    const auto words = split(trim(answer), ' ');
    return words.size() == 2 && holds(words[1], '.') ? std::optional(std::string(words[1])) : std::nullopt;
}

ScriptVerdict judge_script(const Invocation& invocation, const CpuSet& reserved, std::optional<std::string> script,
                           std::vector<Flag> flags) {
    if (!invocation.operands.empty() && (!script || invocation.has("command")))
        refuse(
            "{} and a launcher's flags cannot be judged together; give one of them, and put a whole line in quotes "
            "after --command",
            shown(invocation.operands[0]));
    const auto binds = [](const Flag& flag) {
        return flag.meaning > Meaning::per_node && flag.meaning < Meaning::mem_bind;
    };
    if (!script && !invocation.has("node") && std::ranges::none_of(flags, binds))
        refuse("{} goes with --command, --cpu-bind, --gpu-bind or --depth; report lines carry their own",
               printable(flags.at(0).name));
    LineQuestion question{std::move(script), std::move(flags), {}, gpu_choice(invocation)};
    if (!invocation.operands.empty())
        question.read_beside = reader_beside(invocation.operands[0], invocation.environment);
    if (const auto release = release_of_slurm(invocation))
        question.flags.push_back({Meaning::release, "--slurm", {*release, ""}, ""});
    if (const auto name = invocation.get("launcher")) question.dialect = &dialect_named(*name);
    auto node = invocation.node();
    node.allowed_cpus -= node.whole_cores(reserved);
    if (!node.is_model && !node.from_other_host) {
        const auto published = site_shown_by(invocation.environment);
        node.site.insert(node.site.begin(), published.begin(), published.end());
    }
    auto verdict = audit_script(node, invocation.environment, question);
    for (auto& launch : verdict.launches) launch.sample_host = node_title(node);
    return verdict;
}

Outcome shown_script(const Invocation& invocation, const ScriptVerdict& script) {
    const auto& foremost = foremost_launch(script);
    // One picture is enough, since a script's launches tend to be alike.
    const auto picture = foremost.ranks == 0 ? "" : drawing(invocation, [&] {
        return picture_of(foremost.sample_node, printable(foremost.sample_host), foremost.sample_placements,
                          foremost.findings);
    });
    return {invocation.has("json") ? script_verdict_json(script) : script_verdict_text(script, picture),
            foremost.findings.empty() ? 0 : exit_no, script_notes(script)};
}

Outcome shown_verdict(const Invocation& invocation, const JobVerdict& verdict, const std::string& text) {
    const auto picture = drawing(invocation, [&] {
        return picture_of(verdict.sample_node, printable(verdict.sample_host), verdict.sample_placements,
                          verdict.sample_findings);
    });
    return {picture + text, verdict.findings.empty() ? 0 : exit_no, verdict.notes};
}

}  // namespace

std::optional<GpuChoice> gpu_choice(const Invocation& invocation) {
    const auto text = invocation.get("gpu-choice");
    return text ? std::optional(choice<GpuChoice>(*text, "--gpu-choice")) : std::nullopt;
}

std::vector<std::string> sift_launcher_flags(std::vector<std::string>& texts) {
    const auto all = words_of(std::exchange(texts, {}));
    const Names own_with_value = {"--command", "--launcher", "--gpu-choice", "--node",
                                  "--ranks",   "--reserve",  "--slurm",      "--svg"};
    std::vector<std::string> flags;
    for (std::span<const Word> words = all; !words.empty();) {
        const auto before = words;
        const auto& first = words[0].text;
        const bool is_own = is_among(lower(first.substr(0, first.find('='))), own_with_value) || !take_any_flag(words);
        const std::size_t own = first == "--" ? words.size() : is_among(lower(first), own_with_value) ? 2 : 1;
        if (is_own) words = words.subspan(std::min(own, words.size()));
        auto& sifted = is_own ? texts : flags;
        for (const auto& word : before.first(before.size() - words.size())) sifted.push_back(word.text);
    }
    return flags;
}

Outcome audit_command(const Invocation& invocation) {
    const auto reserved = CpuSet::parse(invocation.get("reserve").value_or(""), "--reserve");
    const bool json = invocation.has("json");
    auto flags = typed_flags(invocation);
    auto script = script_of(invocation);
    if (script || !flags.empty())
        return shown_script(invocation, judge_script(invocation, reserved, std::move(script), std::move(flags)));
    const auto verdict = judge_reports(invocation, reserved);
    return shown_verdict(invocation, verdict, json ? verdict_json(verdict) : verdict_text(verdict));
}

}  // namespace tilebind::cli
