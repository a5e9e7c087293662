#include "gather/farm_file.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <filesystem>
#include <map>
#include <mutex>

#include "base/text.hpp"
#include "decide/farm_parts.hpp"
#include "decide/layers.hpp"
#include "probe/common_folder.hpp"
#include "probe/processes.hpp"

namespace tilebind {
namespace {

/// The file that running tasks still hold, though someone has removed its name. Closed if there is none.
Descriptor reopen_removed(const std::string& path) {
    std::error_code ignored;
    const auto link = std::filesystem::weakly_canonical(path, ignored).string() + " (deleted)";
    for (const int pid : numbered_entries("/proc", ""))
        for (const auto& held : descriptors_of(proc_path(pid, ""), link))
            if (Descriptor file(open(held.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)); is_private(file, S_IFREG))
                return file;
    return Descriptor(-1);
}

/// A cleaner of /dev/shm, or systemd at a logout, may remove the file during a farm. A new one would show every part as
/// free, so it is made only once no task has the old one.
Descriptor open_or_make(const CommonFolder& folder, const std::string& name) {
    if (auto file = open_in(folder.descriptor, name, O_RDWR); file || errno != ENOENT) return file;
    // Otherwise the old file could pass from an ending task to a new one, behind the back of the search.
    lock_in_time(folder.descriptor, std::chrono::seconds(5));
    if (auto file = open_in(folder.descriptor, name, O_RDWR)) return file;
    if (auto removed = reopen_removed(fmt::format("{}/{}", folder.path, name))) return removed;
    return open_in(folder.descriptor, name, O_RDWR | O_CREAT);
}

/// Shell scripts redirect the low descriptors.
Descriptor moved_high(const Descriptor& file) {
    constexpr rlim_t high_descriptor = 500;
    rlimit open_files{};
    getrlimit(RLIMIT_NOFILE, &open_files);
    return Descriptor(fcntl(file.get(), F_DUPFD, std::min(high_descriptor, open_files.rlim_cur / 2)));
}

[[noreturn]] void fail_for_file(const std::string& cause) {
    fail(ErrorKind::failed, "--part any needs a file for its locks, and {}; set TILEBIND_MEETING to another folder",
         cause);
}

}  // namespace

std::shared_ptr<Descriptor> open_farm_file(const Environment& environment) {
    static std::mutex guard;
    static std::map<std::pair<pid_t, std::string>, std::weak_ptr<Descriptor>> opened;
    // A farm inside a part divides devices that the outer task holds.
    const auto name = fmt::format("parts.{}", split(environment.get(part_variable).value_or(""), ',').size());
    const std::lock_guard lock(guard);
    auto& earlier = opened[{getpid(), name}];
    if (!earlier.expired())
        refuse(
            "--part any holds a part for the calling process, which has one already; assign in each task's own "
            "process, or name the parts with --part I/N");

    const auto folder = common_folder(environment, false);
    if (!folder.descriptor) fail_for_file(folder.fault);
    const auto path = fmt::format("{}/{}", printable(folder.path), name);
    const auto file = open_or_make(folder, name);
    if (file && !is_private(file, S_IFREG)) fail_for_file(path + " is not this user's alone");
    auto high = std::make_shared<Descriptor>(file ? moved_high(file) : Descriptor(-1));
    if (!*high) fail_for_file(fmt::format("{} cannot be opened: {}", path, system_message(errno)));
    earlier = high;
    return high;
}

}  // namespace tilebind
