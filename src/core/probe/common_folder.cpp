#include "probe/common_folder.hpp"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>

#include "base/text.hpp"

namespace tilebind {
namespace {

/// In a user namespace everyone may be root.
long long real_user() {
    const long long user = geteuid();
    const auto ranges = read_value("/proc/self/uid_map");
    for (const auto line : split(ranges, '\n')) {
        const auto numbers = transformed(split_nonempty(line, ' '),
                                         [](std::string_view word) { return leading_number(word, 10).value_or(0); });
        if (numbers.size() != 3) continue;
        const auto& [inside, outside, count] = std::tie(numbers[0], numbers[1], numbers[2]);
        if (user >= inside && user - inside < count) return outside + user - inside;
    }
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

bool is_own_folder(const std::string& path) {
    return is_private(Descriptor(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)), S_IFDIR);
}

/// This user's folders that are named as `usual`, with a random ending. In the order of their names.
std::vector<std::string> spares_of(const std::string& usual) {
    const auto parent = usual.substr(0, usual.rfind('/') + 1);
    const auto paths = transformed(list_folder(parent), [&](const std::string& name) { return parent + name; });
    return filtered(paths,
                    [&](const std::string& path) { return path.starts_with(usual + '-') && is_own_folder(path); });
}

/// Makes all of a user's processes agree on one folder, whose name nobody can take first. Empty if none can be made.
///
/// Several processes may each make a spare at once. The one that counts has a file, and rmdir removes only folders that
/// have none. A process writes that file only after it has removed all other spares. So if two pick different ones,
/// the later either removes the other's in time, or fails to and then finds the file in it.
std::string agreed_spare(const std::string& usual) {
    constexpr int most_tries = 100;
    const auto seal_of = [](const std::string& spare) { return spare + "/chosen"; };
    const auto is_removed = [](const std::string& spare) { return rmdir(spare.c_str()) == 0 || errno == ENOENT; };
    for (int tries = 0; tries < most_tries; ++tries) {
        const auto spares = spares_of(usual);
        for (const auto& spare : spares)
            if (exists(seal_of(spare))) return spare;
        if (spares.empty()) {
            auto pattern = usual + "-XXXXXX";
            if (mkdtemp(pattern.data()) == nullptr) break;
        } else if (std::all_of(spares.begin() + 1, spares.end(), is_removed)) {
            const Descriptor seal(open(seal_of(spares[0]).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
        }
    }
    return "";
}

/// The folder of this name, unless another user has taken the name. A spare stays in use after they have given it up.
CommonFolder usual_or_spare(const std::string& usual) {
    Descriptor folder(open(usual.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (is_private(folder, S_IFDIR)) return {usual, std::move(folder)};
    if (spares_of(usual).empty())
        if (auto made = open_folder(usual); made.descriptor) return made;
    const auto spare = agreed_spare(usual);
    return open_folder(spare.empty() ? usual : spare);
}

bool has_space(const CommonFolder& folder) {
    constexpr unsigned long enough = 1UL << 18;
    struct statvfs disk {};
    return fstatvfs(folder.descriptor.get(), &disk) == 0 && (disk.f_flag & ST_RDONLY) == 0 &&
           (disk.f_blocks == 0 || disk.f_bavail * disk.f_frsize >= enough);
}

/// Empty if the user names none.
std::string chosen_folder(const Environment& environment) {
    return std::string(environment.get("TILEBIND_MEETING").value_or(""));
}

}  // namespace

unsigned long long pid_namespace() {
    struct stat status {};
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

CommonFolder node_folder(bool needs_space) {
    const auto name = fmt::format("tilebind-{}", real_user());
    if (auto memory = usual_or_spare("/dev/shm/" + name); memory.descriptor && (!needs_space || has_space(memory)))
        return memory;
    return usual_or_spare("/tmp/" + name);
}

CommonFolder common_folder(const Environment& environment, bool needs_space) {
    const auto chosen = chosen_folder(environment);
    return chosen.empty() ? node_folder(needs_space) : open_folder(chosen);
}

CommonFolder common_folder_to_read(const Environment& environment) {
    const auto chosen = chosen_folder(environment);
    if (!chosen.empty() && !exists(chosen)) return {chosen, Descriptor(-1), shown(chosen) + " is missing"};
    return common_folder(environment, true);
}

}  // namespace tilebind
