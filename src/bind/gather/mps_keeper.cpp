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
#include "gather/mps_folder.hpp"
#include "node/device_names.hpp"
#include "probe/common_folder.hpp"
#include "probe/kernel.hpp"

namespace tilebind {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view folder_prefix = "mps-";
/// The keeper holds its lock. It names the keeper's pid namespace.
constexpr const char* keeper_file = "keeper";
constexpr std::string_view daemon_is_ready = "ready";
/// For the folder's lock. Its holder may have to wait out two of NVIDIA's commands.
constexpr auto lock_patience = 30s;

/// Launchers wait until every copy of a rank's descriptors is closed.
void close_all_but(std::initializer_list<int> kept) {
    for (const int number : numbered_entries("/proc/self/fd", ""))
        if (!holds(kept, number)) close(number);
    for (int standard = 0; standard < 3; ++standard)
        if (!holds(kept, standard)) open("/dev/null", O_RDWR);
}

/// Whatever signal ends or warns a job must leave the keeper time to stop the daemon.
void block_all_signals() {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, nullptr);
}

/// Returns with the folder's lock.
void wait_until_unused(const MpsFolder& folder, int lock) {
    while (folder.is_in_use()) {
        flock(lock, LOCK_UN);
        std::this_thread::sleep_for(20ms);
        flock(lock, LOCK_EX);
    }
}

[[noreturn]] void keep(const MpsFolder& folder, const MpsService& service, int lock, int keeper, int answer) {
    setsid();
    close_all_but({lock, keeper, answer});
    set_affinity(0, service.cpus);
    std::signal(SIGCHLD, SIG_DFL);
    const auto environment = Environment::current().with(service.variables);
    const auto fault = folder.start_daemon(environment);
    block_all_signals();
    if (fault) folder.destroy();
    write_all(answer, fault.value_or(std::string(daemon_is_ready)));
    close(answer);
    if (fault) _exit(0);
    wait_until_unused(folder, lock);
    folder.stop_and_remove(environment);
    _exit(0);
}

/// The keeper is no child of the rank, whose program might wait for all its children.
void start_keeper(const MpsFolder& folder, const MpsService& service, const Descriptor& lock,
                  const Descriptor& keeper) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
        fail(ErrorKind::failed, "cannot start the MPS daemon: {}", system_message(errno));
    const Descriptor answer(ends[0]);
    const pid_t child = fork();
    if (child == 0 && fork() == 0) keep(folder, service, lock.get(), keeper.get(), ends[1]);
    if (child == 0) _exit(0);
    close(ends[1]);
    if (child > 0) waitpid(child, nullptr, 0);
    if (const auto output = read_all(answer).value_or(""); output != daemon_is_ready)
        fail(ErrorKind::failed,
             "the MPS daemon did not start ({}); put a working nvidia-cuda-mps-control on PATH, or drop --mps",
             output.empty() ? "its keeper has ended" : output);
}

MpsFolder folder_in(const CommonFolder& common, std::string_view name) {
    return MpsFolder(fmt::format("{}/{}", std::filesystem::absolute(common.path).string(), name));
}

/// False if the folder was removed meanwhile, by a keeper whose ranks had all ended.
bool try_to_join(const MpsFolder& folder, const MpsService& service) {
    const auto lock = open_private_folder(folder.path());
    if (!lock) return false;
    if (!lock_in_time(lock, lock_patience))
        fail(ErrorKind::failed, "another process has kept {} locked for {} s; end that process, or drop --mps",
             shown(folder.path()), lock_patience.count());
    const auto keeper = open_in(lock, keeper_file, O_RDWR | O_CREAT);
    if (!keeper || !folder.add_client(getpid())) return false;
    const auto space = std::to_string(pid_namespace());
    if (lock_in_time(keeper, 0s)) {
        write_all(keeper.get(), space);
        start_keeper(folder, service, lock, keeper);
    } else if (read_all(keeper) != space) {
        refuse(
            "--mps cannot follow ranks in different pid namespaces; put `tilebind run` before the container's command");
    }
    return true;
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
    // Under device cgroups each rank's GPU has the number 0, so only its name tells it from another.
    const auto key = checksum(launch + joined_names(service.devices));
    const auto folder = folder_in(common, fmt::format("{}{:x}", folder_prefix, key));
    constexpr int most_tries = 100;
    for (int tries = 0; tries < most_tries; ++tries)
        if (try_to_join(folder, service)) return folder.path();
    fail(ErrorKind::failed, "cannot use {} for the MPS daemon: {}; set TILEBIND_MEETING to another folder",
         shown(folder.path()), system_message(errno));
}

void sweep_abandoned_mps(const Environment& environment) {
    const auto common = common_folder_to_read(environment);
    if (!common.descriptor) return;
    for (const auto& name : list_folder(common.path)) {
        if (!name.starts_with(folder_prefix)) continue;
        const auto lock = open_in(common.descriptor, name, O_RDONLY | O_DIRECTORY);
        const auto keeper = open_in(lock, keeper_file, O_RDONLY);
        if (!lock_in_time(lock, 0s) || !lock_in_time(keeper, 0s)) continue;
        const auto folder = folder_in(common, name);
        const bool sees_clients = read_all(keeper) == std::to_string(pid_namespace());
        if (sees_clients ? !folder.is_in_use() : !folder.has_daemon()) folder.stop_and_remove(environment);
    }
}

}  // namespace tilebind
