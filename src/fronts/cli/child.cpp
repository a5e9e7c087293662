#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace tilebind::cli {
namespace {

// The answer's first byte: an exit status as a digit, or an error kind as a letter.
constexpr char first_status = '0';
constexpr char first_error = 'a';

[[noreturn]] void answer(const Descriptor& reply, const std::function<Outcome()>& ask) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Runtimes print to standard output, which is for the answer alone.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    std::string text;
    try {
        const auto outcome = ask();
        text = static_cast<char>(first_status + outcome.status) + outcome.output;
    } catch (const Error& error) {
        text = static_cast<char>(first_error + static_cast<int>(error.kind())) + std::string(error.what());
    } catch (const std::exception& error) {
        text = static_cast<char>(first_error + static_cast<int>(ErrorKind::failed)) + std::string(error.what());
    }
    // A driver's exit handlers can hang or crash too.
    _exit(write_all(reply.get(), text) ? 0 : 1);
}

}  // namespace

// No exec, so a custom dynamic loader that started this process serves the child as well.
Outcome in_child(const Invocation& invocation, const std::function<Outcome()>& ask) {
    constexpr int a_day = 86400;
    const int seconds = invocation.number("timeout", 1, a_day).value_or(30);
    const Descriptor reply(memfd_create("tilebind-answer", MFD_CLOEXEC));
    // An inherited SIG_IGN would discard the child's status.
    std::signal(SIGCHLD, SIG_DFL);
    const pid_t child = reply ? fork() : -1;
    if (child < 0) fail(ErrorKind::failed, "cannot start a process to ask the drivers: {}", system_message(errno));
    if (child == 0) answer(reply, ask);

    using namespace std::chrono_literals;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (std::chrono::steady_clock::now() > deadline) {
            // Not waited for: a process stuck in a driver may never end.
            kill(child, SIGKILL);
            fail(ErrorKind::failed,
                 "the GPU driver did not answer within {} s and may be hung; raise --timeout, or check the kernel log",
                 seconds);
        }
        std::this_thread::sleep_for(2ms);
    }
    lseek(reply.get(), 0, SEEK_SET);
    const auto text = read_all(reply).value_or("");
    if (status != 0 || text.empty())
        fail(ErrorKind::failed,
             "the GPU driver crashed ({}) while it was asked; `tilebind explain` checks the variables that it reads",
             WIFSIGNALED(status) ? std::string(strsignal(WTERMSIG(status)))
                                 : fmt::format("exit status {}", WEXITSTATUS(status)));
    if (text[0] >= first_error) throw Error(static_cast<ErrorKind>(text[0] - first_error), text.substr(1));
    return {text.substr(1), text[0] - first_status};
}

}  // namespace tilebind::cli
