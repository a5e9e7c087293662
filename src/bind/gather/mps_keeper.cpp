// The daemon's folder also holds a file for each rank, named for its process, and one that the keeper has locked.
// Whoever adds a rank or stops the daemon holds the lock of the folder itself.
#include "gather/mps_keeper.hpp"

#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <thread>

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "gather/common_folder.hpp"
#include "probe/kernel.hpp"

namespace tilebind {
namespace {

constexpr std::string_view folder_prefix = "mps-";
constexpr std::string_view rank_prefix = "rank-";
constexpr const char* keeper_file = "keeper";
constexpr std::string_view daemon_is_ready = "ready";
constexpr auto between_looks = std::chrono::milliseconds(20);

std::optional<MpsDaemon> daemon_in(const std::string& folder) { return find_mps_daemon({{mps_pipe_variable, folder}}); }

/// Runs NVIDIA's command for this folder, where its output stays. `input` is empty to start the daemon.
bool control(const std::string& folder, std::string_view input) {
    const auto line = fmt::format(
        "export {0}={1} CUDA_MPS_LOG_DIRECTORY={1}; echo {2} | nvidia-cuda-mps-control {3} >>{1}/output 2>&1",
        mps_pipe_variable, shell_word(folder), input, input.empty() ? "-d" : "");
    return std::system(line.c_str()) == 0;
}

/// The daemon first lets its clients finish.
void stop_and_remove(const std::string& folder) {
    const auto daemon = daemon_in(folder);
    if (control(folder, "quit"))
        while (daemon && living_process(daemon->pid)) std::this_thread::sleep_for(between_looks);
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
}

/// A scheduler may kill a keeper with its job, before it can tidy up.
void sweep_abandoned(const std::string& parent, const std::string& own) {
    for (const auto& name : list_folder(parent)) {
        const auto path = fmt::format("{}/{}", parent, name);
        if (!name.starts_with(folder_prefix) || path == own) continue;
        const Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        const auto keeper = open_in(folder, keeper_file, O_RDONLY);
        if (flock(folder.get(), LOCK_EX | LOCK_NB) == 0 && flock(keeper.get(), LOCK_EX | LOCK_NB) == 0 &&
            !daemon_in(path))
            stop_and_remove(path);
    }
}

std::string rank_file(pid_t pid) {
    const auto process = living_process(pid);
    return process ? fmt::format("{}{}-{}", rank_prefix, pid, process->started) : "";
}

bool has_living_rank(const std::string& folder) {
    return std::ranges::any_of(list_folder(folder), [](const std::string& name) {
        return name.starts_with(rank_prefix) && rank_file(whole_number(split(name, '-')[1]).value_or(0)) == name;
    });
}

/// Launchers wait until every copy of a rank's descriptors is closed.
void close_all_but(std::initializer_list<int> kept) {
    for (const int number : numbered_entries("/proc/self/fd", ""))
        if (!holds(kept, number)) close(number);
    for (int standard = 0; standard < 3; ++standard)
        if (!holds(kept, standard)) open("/dev/null", O_RDWR);
}

[[noreturn]] void keep(const std::string& path, const MpsService& service, int folder, int keeper, int answer) {
    setsid();
    close_all_but({folder, keeper, answer});
    set_affinity(0, service.cpus);
    for (const auto& [name, value] : service.variables) setenv(name.c_str(), value.c_str(), 1);
    std::signal(SIGCHLD, SIG_DFL);
    const bool is_up = (daemon_in(path) || control(path, "")) && control(path, "get_server_list");
    // The signals that end a job must leave the keeper time to stop the daemon.
    for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGPIPE}) std::signal(number, SIG_IGN);
    const auto output =
        is_up ? std::string(daemon_is_ready) : read_value(path + "/output") + read_value(path + "/control.log");
    if (!is_up) stop_and_remove(path);
    write_all(answer, output);
    close(answer);
    while (is_up) {
        flock(folder, LOCK_UN);
        std::this_thread::sleep_for(between_looks);
        flock(folder, LOCK_EX);
        if (has_living_rank(path)) continue;
        stop_and_remove(path);
        break;
    }
    _exit(0);
}

/// The keeper is no child of the rank, whose program might wait for all its children.
void start_keeper(const std::string& path, const MpsService& service, const Descriptor& folder,
                  const Descriptor& keeper) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
        fail(ErrorKind::failed, "cannot start the MPS daemon: {}", system_message(errno));
    const Descriptor answer(ends[0]);
    const pid_t child = fork();
    if (child == 0 && fork() == 0) keep(path, service, folder.get(), keeper.get(), ends[1]);
    if (child == 0) _exit(0);
    close(ends[1]);
    if (child > 0) waitpid(child, nullptr, 0);
    if (const auto output = read_all(answer).value_or(""); output != daemon_is_ready)
        fail(ErrorKind::failed,
             "the MPS daemon did not start ({}); put a working nvidia-cuda-mps-control on PATH, or drop --mps",
             output.empty() ? "it gave no reason" : printable(trim(output.substr(0, output.find('\n')))));
}

}  // namespace

std::string join_mps(const Observation& observation, const MpsService& service) {
    const auto launch = observation.job.launch->name();
    if (launch.empty())
        refuse(
            "--mps needs the ranks of a node to meet, and nothing tells which belong to this launch; start them with a "
            "launcher");
    const auto common = common_folder(observation.call.environment, true);
    if (!common.descriptor)
        fail(ErrorKind::failed, "--mps needs a private folder, and {}; set TILEBIND_MEETING to one", common.fault);
    auto path = fmt::format("{}/{}{:x}", std::filesystem::absolute(common.path).string(), folder_prefix,
                            checksum(launch + service.variables[0].second));
    // A keeper whose ranks have all ended may remove the folder while this rank waits for it.
    for (int tries = 0; tries < 100; ++tries) {
        const auto folder = open_private_folder(path);
        if (flock(folder.get(), LOCK_EX) != 0 || !open_in(folder, rank_file(getpid()), O_WRONLY | O_CREAT)) continue;
        const auto keeper = open_in(folder, keeper_file, O_RDWR | O_CREAT);
        const auto space = std::to_string(pid_namespace());
        if (flock(keeper.get(), LOCK_EX | LOCK_NB) == 0) {
            write_all(keeper.get(), space);
            sweep_abandoned(path.substr(0, path.rfind('/')), path);
            start_keeper(path, service, folder, keeper);
        } else if (read_all(keeper) != space) {
            refuse(
                "--mps cannot follow ranks in different pid namespaces; put `tilebind run` before the container's "
                "command");
        }
        return path;
    }
    fail(ErrorKind::failed, "cannot use {} for the MPS daemon: {}; set TILEBIND_MEETING to another folder", shown(path),
         system_message(errno));
}

}  // namespace tilebind
