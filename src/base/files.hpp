#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilebind {

/// Owns a file descriptor; negative for none.
class Descriptor {
  public:
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();
    [[nodiscard]] int get() const { return number_; }
    explicit operator bool() const { return number_ >= 0; }

  private:
    int number_;
};

/// Empty on failure, with errno set; EFBIG past the size limit.
std::optional<std::string> read_all(const Descriptor& file);
std::optional<std::string> read_file(const std::string& path);
bool write_all(int descriptor, std::string_view text);

/// A sysfs or procfs value without its newline; empty if it cannot be read.
std::string read_value(const std::string& path);
/// The text after `key` on the line of `text` that starts with it.
std::string_view field(std::string_view text, std::string_view key);
/// Sorted; empty if the folder cannot be read.
std::vector<std::string> list_folder(const std::string& path);
/// The numbers N of the folder's entries that are named `prefix` + N, sorted.
std::vector<int> numbered_entries(const std::string& path, std::string_view prefix);
bool exists(const std::string& path);
std::string system_message(int error_number);
std::string host_name();

}  // namespace tilebind
