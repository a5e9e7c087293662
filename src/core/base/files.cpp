#include "base/files.hpp"

#include <dirent.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>
#include <thread>

#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {

Descriptor::~Descriptor() {
    const int cause = errno;
    if (number_ >= 0) close(number_);
    errno = cause;
}

std::optional<std::string> read_all(const Descriptor& file) {
    if (!file) return std::nullopt;
    std::string text;
    std::array<char, 4096> block{};
    while (text.size() <= limits::file_bytes) {
        const auto count = read(file.get(), block.data(), block.size());
        if (count == 0) return text;
        if (count > 0) text.append(block.data(), count);
        if (count < 0 && errno != EINTR) return std::nullopt;
    }
    errno = EFBIG;
    return std::nullopt;
}

std::optional<std::string> read_file(const std::string& path) {
    return read_all(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
}

std::string read_start(const std::string& path, std::size_t bytes) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status {};
    // Each page of the buffer costs a fault. The files of /proc claim to be empty.
    if (file && fstat(file.get(), &status) == 0 && status.st_size > 0)
        bytes = std::min(bytes, static_cast<std::size_t>(status.st_size));
    std::string text(bytes, '\0');
    text.resize(file ? std::max<ssize_t>(read(file.get(), text.data(), bytes), 0) : 0);
    return text;
}

bool write_all(int descriptor, std::string_view text) {
    while (!text.empty()) {
        const auto count = write(descriptor, text.data(), text.size());
        if (count < 0 && errno != EINTR) return false;
        if (count > 0) text.remove_prefix(count);
    }
    return true;
}

bool append_within_limit(const Descriptor& file, std::string_view text) {
    // Other processes may append meanwhile.
    constexpr rlim_t margin = 1 << 20;
    rlimit size_limit{};
    getrlimit(RLIMIT_FSIZE, &size_limit);
    if (size_limit.rlim_cur >= lseek(file.get(), 0, SEEK_END) + text.size() + margin)
        return write_all(file.get(), text);
    errno = EFBIG;
    return false;
}

bool is_private(const Descriptor& file, mode_t type) {
    struct stat status {};
    return file && fstat(file.get(), &status) == 0 && (status.st_mode & S_IFMT) == type && status.st_uid == geteuid() &&
           (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

Descriptor open_private_folder(const std::string& path) {
    mkdir(path.c_str(), S_IRWXU);
    Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    return Descriptor(is_private(folder, S_IFDIR) ? folder.release() : -1);
}

Descriptor open_in(const Descriptor& folder, const std::string& name, int flags) {
    return Descriptor(
        openat(folder.get(), name.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR));
}

bool lock_in_time(const Descriptor& file, std::chrono::milliseconds patience) {
    constexpr std::chrono::milliseconds pause(2);
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK || std::chrono::steady_clock::now() >= deadline) return false;
        std::this_thread::sleep_for(pause);
    }
    return true;
}

struct flock byte_range(off_t start, off_t length, short type) {
    struct flock range {};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    range.l_start = start;
    range.l_len = length;
    return range;
}

std::string read_value(const std::string& path) { return std::string(trim(read_file(path).value_or(""))); }

std::string_view field(std::string_view text, std::string_view key) {
    for (const auto line : split(text, '\n'))
        if (line.starts_with(key)) return trim(line.substr(key.size()));
    return {};
}

std::vector<std::string> list_folder(const std::string& path) {
    std::vector<std::string> names;
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
    if (!folder) return names;
    while (const dirent* entry = readdir(folder.get()))
        if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
    std::ranges::sort(names);
    return names;
}

std::vector<int> numbered_entries(const std::string& path, std::string_view prefix) {
    std::vector<int> numbers;
    for (const auto& name : list_folder(path))
        if (name.starts_with(prefix))
            if (const auto number = whole_number(name.substr(prefix.size()))) numbers.push_back(*number);
    std::ranges::sort(numbers);
    return numbers;
}

std::vector<std::string> places_on_path(std::string_view name, std::string_view search_path) {
    return transformed(split_nonempty(search_path, ':'),
                       [&](std::string_view folder) { return fmt::format("{}/{}", folder, name); });
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool is_regular_file(const std::string& path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

std::string system_message(int error_number) { return std::generic_category().message(error_number); }

std::string host_name() {
    utsname system{};
    uname(&system);
    return system.nodename;
}

}  // namespace tilebind
