#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace tilebind::cli {
namespace {

constexpr mode_t as_umask_allows = 0666;

bool write_in_place(const std::string& path, std::string_view content) {
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, as_umask_allows));
    return file && write_all(file.get(), content);
}

/// Writes a draft beside the file, and renames that. A full disk may show only when the draft is synced.
bool write_whole(const std::string& path, std::string_view content, const struct stat* earlier) {
    if (earlier != nullptr && access(path.c_str(), W_OK) != 0) return false;
    const auto draft =
        std::filesystem::path(path).replace_filename(fmt::format(".tilebind-{}-{}", host_name(), getpid()));
    const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, as_umask_allows));
    if (!file) return false;
    if (earlier != nullptr) {
        // Only root can give a file away, and some file systems have no modes.
        std::ignore = fchown(file.get(), earlier->st_uid, earlier->st_gid);
        fchmod(file.get(), earlier->st_mode);
    }
    if (write_all(file.get(), content) && fsync(file.get()) == 0 && rename(draft.c_str(), path.c_str()) == 0)
        return true;
    const int cause = errno;
    unlink(draft.c_str());
    errno = cause;
    return false;
}

bool write_to(const std::string& path, std::string_view content) {
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0) return write_whole(path, content, nullptr);
    // A pipe, a terminal or a link to nothing has no content to lose. /dev/stdout is the shell's to replace.
    const bool is_file = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    if (!is_file || path == "/dev/stdout" || path.starts_with("/dev/fd/")) return write_in_place(path, content);
    return write_whole(std::filesystem::canonical(path), content, &status);
}

}  // namespace

void save_file(const std::string& path, std::string_view content) {
    // Passing the limit on a file's size would end this process, and leave the draft.
    std::signal(SIGXFSZ, SIG_IGN);
    if (!write_to(path, content))
        refuse("cannot write {}: {}; choose another place", shown(path), system_message(errno));
}

}  // namespace tilebind::cli
