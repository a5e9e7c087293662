#include "gather/mps_folder.hpp"

#include <unistd.h>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <thread>

#include "base/files.hpp"
#include "base/text.hpp"
#include "observe/ask.hpp"
#include "probe/mps_daemon.hpp"
#include "probe/processes.hpp"

namespace tilebind {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view client_prefix = "rank-";
/// Clients lack it, so it tells NVIDIA's processes from them.
constexpr const char* log_variable = "CUDA_MPS_LOG_DIRECTORY";
/// For one command, and for the daemon to end. Each takes about a second.
constexpr auto command_patience = 10s;

std::string client_file(pid_t pid) {
    const auto process = living_process(pid);
    return process ? fmt::format("{}{}-{}", client_prefix, pid, process->started) : "";
}

enum class Role { client, service };

std::vector<int> processes_of(const std::string& folder, Role role) {
    return filtered(numbered_entries("/proc", ""), [&](int pid) {
        const auto variables = environment_of(pid).value_or(Environment{});
        if (pid == getpid() || variables.get(mps_pipe_variable) != folder) return false;
        return (variables.get(log_variable) == folder) == (role == Role::service);
    });
}

std::optional<MpsDaemon> daemon_in(const std::string& folder) { return find_mps_daemon({{mps_pipe_variable, folder}}); }

}  // namespace

bool MpsFolder::has_daemon() const { return daemon_in(path_).has_value(); }

bool MpsFolder::control(const Environment& environment, const std::string& line) const {
    const auto script = fmt::format("{} >>{}/output 2>&1 && echo done", line, shell_word(path_));
    const auto variables = environment.with({{mps_pipe_variable, path_}, {log_variable, path_}});
    return !answer_of({"/bin/sh", "-c", script}, variables, command_patience).empty();
}

std::optional<std::string> MpsFolder::start_daemon(const Environment& environment) const {
    const auto start = std::chrono::steady_clock::now();
    const bool has_started = has_daemon() || control(environment, fmt::format("{} -d", mps_control));
    if (has_started && control(environment, fmt::format("echo get_server_list | {}", mps_control))) return std::nullopt;
    if (std::chrono::steady_clock::now() - start >= command_patience)
        return fmt::format("no answer in {} s", command_patience.count());
    const auto output = read_value(path_ + "/output") + read_value(path_ + "/control.log");
    return output.empty() ? "it gave no reason" : printable(trim(split(output, '\n')[0]));
}

bool MpsFolder::add_client(pid_t pid) const {
    const auto file = fmt::format("{}/{}", path_, client_file(pid));
    return static_cast<bool>(Descriptor(open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)));
}

bool MpsFolder::is_in_use() const {
    const auto is_living_client = [](const std::string& name) {
        return name.starts_with(client_prefix) && client_file(whole_number(split(name, '-')[1]).value_or(0)) == name;
    };
    if (std::ranges::any_of(list_folder(path_), is_living_client)) return true;
    const auto workers = processes_of(path_, Role::client);
    for (const int pid : workers) std::ignore = add_client(pid);
    return !workers.empty();
}

void MpsFolder::stop_and_remove(const Environment& environment) const {
    const auto deadline = std::chrono::steady_clock::now() + command_patience;
    const auto daemon = daemon_in(path_);
    if (daemon && control(environment, fmt::format("echo quit | {}", mps_control)))
        while (living_process(daemon->pid) && std::chrono::steady_clock::now() < deadline)
            std::this_thread::sleep_for(20ms);
    destroy();
}

void MpsFolder::destroy() const {
    for (const int pid : processes_of(path_, Role::service)) kill(pid, SIGKILL);
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

}  // namespace tilebind
