#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tilebind {

/// Owns a file descriptor; negative for none.
class Descriptor {
  public:
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor();
    /// Leaves it open for good.
    int release() { return std::exchange(number_, -1); }
    [[nodiscard]] int get() const { return number_; }
    explicit operator bool() const { return number_ >= 0; }

  private:
    int number_;
};

/// Empty on failure, with errno set; EFBIG past the size limit.
std::optional<std::string> read_all(const Descriptor& file);
std::optional<std::string> read_file(const std::string& path);
/// What one read gives; empty on failure.
std::string read_start(const std::string& path, std::size_t bytes);
bool write_all(int descriptor, std::string_view text);
/// As `write_all`, but fails with EFBIG where the file size limit is near, since passing it would end the process.
bool append_within_limit(const Descriptor& file, std::string_view text);

/// Whether the file is of this type, is this user's, and can be written by no one else.
bool is_private(const Descriptor& file, mode_t type);
/// Makes the folder if it is missing. Closed unless it is private.
Descriptor open_private_folder(const std::string& path);
/// Follows no link and waits for no pipe that another put there. A new file is private.
Descriptor open_in(const Descriptor& folder, const std::string& name, int flags);
/// Takes the flock of a file or folder. Its holder may be stopped, so this fails after `patience`.
bool lock_in_time(const Descriptor& file, std::chrono::milliseconds patience);
/// The bytes of a file that fcntl is to lock.
struct flock byte_range(off_t start, off_t length = 1, short type = F_WRLCK);

/// A sysfs or procfs value without its newline; empty if it cannot be read.
std::string read_value(const std::string& path);
/// The text after `key` on the line of `text` that starts with it.
std::string_view field(std::string_view text, std::string_view key);
/// Sorted; empty if the folder cannot be read.
std::vector<std::string> list_folder(const std::string& path);
/// The numbers N of the folder's entries that are named `prefix` + N, sorted.
std::vector<int> numbered_entries(const std::string& path, std::string_view prefix);
/// Where a command of this name may lie, in the order of `search_path`, which is a value of PATH.
std::vector<std::string> places_on_path(std::string_view name, std::string_view search_path);
bool exists(const std::string& path);
bool is_regular_file(const std::string& path);
std::string system_message(int error_number);
std::string host_name();

}  // namespace tilebind
