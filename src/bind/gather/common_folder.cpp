#include "gather/common_folder.hpp"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <sstream>

#include "base/text.hpp"

namespace tilebind {
namespace {

/// In a user namespace everyone may be root.
long long real_user() {
    const long long user = geteuid();
    std::istringstream ranges(read_value("/proc/self/uid_map"));
    for (long long inside = 0, outside = 0, count = 0; ranges >> inside >> outside >> count;)
        if (user >= inside && user - inside < count) return outside + user - inside;
    return user;
}

CommonFolder open_folder(const std::string& path) {
    const int cause = mkdir(path.c_str(), S_IRWXU) == 0 ? 0 : errno;
    CommonFolder folder{path, open_private_folder(path)};
    if (folder.descriptor) return folder;
    struct stat status {};
    const auto fault = lstat(path.c_str(), &status) != 0 ? "cannot be made: " + system_message(cause)
                       : S_ISLNK(status.st_mode)         ? "is a symbolic link, which another user could redirect"
                       : !S_ISDIR(status.st_mode)        ? "is no folder"
                                                         : "is not a folder of this user's alone";
    folder.fault = fmt::format("{} {}", shown(path), fault);
    return folder;
}

bool has_space(const CommonFolder& folder) {
    constexpr unsigned long enough = 1UL << 18;
    struct statvfs disk {};
    return fstatvfs(folder.descriptor.get(), &disk) == 0 && (disk.f_flag & ST_RDONLY) == 0 &&
           (disk.f_blocks == 0 || disk.f_bavail * disk.f_frsize >= enough);
}

}  // namespace

unsigned long long pid_namespace() {
    struct stat status {};
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

CommonFolder common_folder(const Environment& environment, bool needs_space) {
    if (const std::string chosen(environment.get("TILEBIND_MEETING").value_or("")); !chosen.empty())
        return open_folder(chosen);
    const auto name = fmt::format("tilebind-{}", real_user());
    if (auto memory = open_folder("/dev/shm/" + name); memory.descriptor && (!needs_space || has_space(memory)))
        return memory;
    return open_folder("/tmp/" + name);
}

}  // namespace tilebind
