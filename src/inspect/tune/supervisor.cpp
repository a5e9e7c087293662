#include "tune/supervisor.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <chrono>
#include <cmath>

#include "base/files.hpp"
#include "base/text.hpp"
#include "decide/trial.hpp"

namespace tilebind {
namespace {

/// For a launcher to end its ranks, or for the keeper of an MPS daemon to stop that.
constexpr std::chrono::seconds grace(5);

off_t place_in_input_file() {
    struct stat status {};
    const bool is_file = fstat(STDIN_FILENO, &status) == 0 && S_ISREG(status.st_mode);
    return is_file ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
}

bool is_ignored(int number) {
    struct sigaction action {};
    return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool descends_from_this_process(Process process) {
    while (process.parent > 1 && process.parent != getpid()) process = process_of(process.parent).value_or(Process{});
    return process.parent == getpid();
}

std::uint64_t private_bytes(pid_t pid) {
    const auto line = read_value(proc_path(pid, "statm"));
    const auto pages = split(line, ' ');
    if (pages.size() < 3) return 0;
    const auto resident = leading_number(pages[1], 10).value_or(0);
    const auto shared = leading_number(pages[2], 10).value_or(0);
    return std::max(0LL, resident - shared) * sysconf(_SC_PAGESIZE);
}

}  // namespace

Supervisor::Supervisor() : input_start_(place_in_input_file()) {
    sigemptyset(&watched_);
    for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGPIPE}) sigaddset(&watched_, number);
    // Under nohup, the search is meant to go on.
    if (!is_ignored(SIGHUP)) sigaddset(&watched_, SIGHUP);
    // An inherited SIG_IGN would discard the command's status.
    std::signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &watched_, &earlier_mask_);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

Supervisor::~Supervisor() {
    stop();
    take_signals(0);
    sigprocmask(SIG_SETMASK, &earlier_mask_, nullptr);
}

void Supervisor::start(std::vector<std::string> command, const Environment& environment, int output) {
    const auto present = numbered_entries("/proc", "");
    strangers_ = {present.begin(), present.end()};
    order_ = environment.get(trial_variables[0]).value_or("");
    status_.reset();
    if (input_start_ >= 0) lseek(STDIN_FILENO, input_start_, SEEK_SET);
    auto variables = assignments_of({environment.all().begin(), environment.all().end()});
    command_ = fork();
    if (command_ < 0) fail(ErrorKind::failed, "cannot start the command: {}", system_message(errno));
    if (command_ > 0) return;

    setsid();
    // Even if the tuner is killed, the launcher gets to end its ranks.
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigprocmask(SIG_SETMASK, &earlier_mask_, nullptr);
    if (input_start_ < 0) dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execvpe(command[0].c_str(), pointers_to(command).data(), pointers_to(variables).data());
    write_all(STDERR_FILENO, fmt::format("cannot run {}: {}\n", shown(command[0]), system_message(errno)));
    constexpr int as_a_shell_does = 127;
    _exit(as_a_shell_does);
}

/// Waits so long for the first, and then takes all that have come.
void Supervisor::take_signals(double seconds) {
    double whole = 0;
    const double fraction = std::modf(std::max(seconds, 0.0), &whole);
    timespec patience{static_cast<time_t>(whole), static_cast<long>(fraction * std::nano::den)};
    for (int number = sigtimedwait(&watched_, nullptr, &patience); number > 0;
         number = sigtimedwait(&watched_, nullptr, &patience)) {
        if (number != SIGCHLD) signal_ = number;
        patience = {};
    }
    int status = 0;
    for (pid_t ended = waitpid(-1, &status, WNOHANG); ended > 0; ended = waitpid(-1, &status, WNOHANG))
        if (ended == command_) status_ = status;
}

std::optional<int> Supervisor::wait(double seconds) {
    if (!status_) take_signals(seconds);
    return status_;
}

std::vector<pid_t> Supervisor::processes_of_run() {
    const auto present = numbered_entries("/proc", "");
    // The number of a process that has ended may come back as one of the run's.
    std::erase_if(strangers_, [&](pid_t pid) { return !std::ranges::binary_search(present, pid); });
    return filtered(present, [&](pid_t pid) {
        const auto process = strangers_.contains(pid) ? std::nullopt : living_process(pid);
        if (!process) return false;
        if (descends_from_this_process(*process)) return true;
        const auto environment = environment_of(pid).value_or(Environment{});
        return std::ranges::any_of(trial_variables, [&](const char* name) { return environment.get(name) == order_; });
    });
}

std::uint64_t Supervisor::memory_in_use() {
    std::uint64_t bytes = 0;
    for (const pid_t pid : processes_of_run()) bytes += private_bytes(pid);
    return bytes;
}

/// Signals the processes that `find` gives, and waits until none is left or the grace is over.
void Supervisor::end_all(const std::function<std::vector<pid_t>()>& find, int number) {
    constexpr double between_looks = 0.01;
    const auto deadline = std::chrono::steady_clock::now() + grace;
    bool is_due = true;
    for (auto left = find(); !left.empty() && std::chrono::steady_clock::now() < deadline; left = find()) {
        for (const pid_t pid : is_due ? left : std::vector<pid_t>{}) {
            kill(pid, number);
            kill(pid, SIGCONT);
        }
        // What a process starts in order to tidy up must be left to do so.
        is_due = number == SIGKILL;
        take_signals(between_looks);
    }
}

void Supervisor::stop() {
    if (command_ <= 0) return;
    const auto all = [&] { return processes_of_run(); };
    // These are the ones that Ctrl-C would reach.
    const auto in_front = [&] {
        return filtered(all(), [&](pid_t pid) { return pid == command_ || getpgid(pid) == command_; });
    };
    end_all(in_front, SIGTERM);
    end_all(in_front, SIGKILL);
    end_all(all, SIGTERM);
    end_all(all, SIGKILL);
    take_signals(0);
    command_ = 0;
}

}  // namespace tilebind
