#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/drawing.hpp"
#include "show/json.hpp"
#include "show/tables.hpp"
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
    for (const char* option : {"ranks", "mem-bind", "env"})
        if (invocation.has(option))
            refuse("--{} goes with --cpu-bind, --gpu-bind or --depth; report lines carry their own", option);
    if (invocation.operands.empty() && isatty(STDIN_FILENO) != 0)
        refuse(
            "there is nothing to audit; pipe in `mpiexec ... tilebind report`, name a file, or give --cpu-bind and "
            "--gpu-bind");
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

/// With the assignments of --env A=1 and --export ALL,A=1,B=2.
Environment launchers_environment(const Invocation& invocation) {
    auto environment = invocation.environment;
    const auto given = invocation.get("env").value_or("");
    for (const auto value : split(given, '\n')) {
        std::string name;
        for (const auto piece : split(value, ',')) {
            const auto equals = piece.find('=');
            if (equals != std::string_view::npos) {
                name = piece.substr(0, equals);
                environment.set(name, std::string(piece.substr(equals + 1)));
            } else if (!name.empty()) {
                environment.set(name, fmt::format("{},{}", *environment.get(name), piece));
            }
        }
    }
    return environment;
}

JobVerdict judge_lists(const Invocation& invocation, const CpuSet& reserved) {
    if (!invocation.operands.empty())
        refuse("{} and typed lists cannot be judged together; give one of them", shown(invocation.operands[0]));
    JobVerdict verdict;
    auto& node = verdict.sample_node = invocation.node();
    node.allowed_cpus -= node.whole_cores(reserved);
    const BindingLists lists{invocation.number("ranks", 1, limits::ranks_per_node), invocation.get("cpu-bind"),
                             invocation.get("gpu-bind"), invocation.number("depth", 1, limits::cpus),
                             invocation.get("mem-bind")};
    verdict.sample_placements = placements_of(node, launchers_environment(invocation), lists);
    static_cast<Verdict&>(verdict) = audit(node, verdict.sample_placements);
    verdict.sample_findings = verdict.findings;
    verdict.sample_host = node_title(node);
    verdict.ranks = count_of(verdict.sample_placements);
    verdict.hosts = 1;
    return verdict;
}

}  // namespace

Outcome audit_command(const Invocation& invocation) {
    const auto reserved = CpuSet::parse(invocation.get("reserve").value_or(""), "--reserve");
    const bool typed = invocation.has("cpu-bind") || invocation.has("gpu-bind") || invocation.has("depth");
    const auto verdict = typed ? judge_lists(invocation, reserved) : judge_reports(invocation, reserved);
    const auto picture = drawing(invocation, [&] {
        return picture_of(verdict.sample_node, printable(verdict.sample_host), verdict.sample_placements,
                          verdict.sample_findings);
    });
    for (const auto& note : verdict.notes) say(note);
    return {invocation.has("json") ? verdict_json(verdict) : picture + verdict_text(verdict),
            verdict.findings.empty() ? 0 : exit_no};
}

}  // namespace tilebind::cli
