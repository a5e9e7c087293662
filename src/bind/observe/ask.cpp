#include "observe/ask.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

/// Empty if the writer has not finished in time.
std::optional<std::string> read_in_time(const Descriptor& pipe, std::chrono::seconds patience) {
    using namespace std::chrono;
    const auto deadline = steady_clock::now() + patience;
    std::string text;
    std::array<char, 4096> buffer{};
    while (steady_clock::now() < deadline && text.size() < limits::file_bytes) {
        pollfd wanted{pipe.get(), POLLIN, 0};
        if (poll(&wanted, 1, 1000) <= 0) continue;
        const auto count = read(pipe.get(), buffer.data(), buffer.size());
        if (count == 0) return text;
        if (count > 0) text.append(buffer.data(), count);
    }
    return std::nullopt;
}

}  // namespace

std::string answer_of(std::vector<std::string> words, const Environment& environment, std::chrono::seconds patience) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return "";
    const Descriptor output(ends[0]);
    auto variables = assignments_of({environment.all().begin(), environment.all().end()});
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    // The input is the program's.
    for (const int other : {STDIN_FILENO, STDERR_FILENO})
        posix_spawn_file_actions_addopen(&actions, other, "/dev/null", O_RDWR, 0);
    pid_t child = 0;
    const int error = posix_spawnp(&child, words[0].c_str(), &actions, nullptr, pointers_to(words).data(),
                                   pointers_to(variables).data());
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error != 0) return "";
    const auto text = read_in_time(output, patience);
    if (!text) kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    return status == 0 ? text.value_or("") : "";
}

}  // namespace tilebind
