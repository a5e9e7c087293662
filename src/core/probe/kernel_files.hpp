#pragma once

#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <string>

#include "base/text.hpp"
#include "tilebind/node.hpp"

namespace tilebind {

/// /sys, /proc and /dev below some root.
class KernelFiles {
  public:
    explicit KernelFiles(std::string root) : root_(std::move(root)) {}

    [[nodiscard]] std::string path(std::string_view absolute) const { return root_ + std::string(absolute); }
    [[nodiscard]] std::string pci(const std::string& address) const { return path("/sys/bus/pci/devices/" + address); }

    /// access() asks the device cgroup too, and unlike open() it does not wake the card.
    [[nodiscard]] std::optional<Obstacle> obstacle_at(std::string_view file) const {
        const auto whole = path(file);
        if (access(whole.c_str(), R_OK | W_OK) == 0) return std::nullopt;
        // A cgroup gives EPERM, and a container leaves the file out.
        return errno == EACCES ? Obstacle::permissions : Obstacle::cgroup;
    }
    [[nodiscard]] std::optional<Obstacle> obstacle_at(std::string_view prefix, int minor) const {
        return obstacle_at(fmt::format("{}{}", prefix, minor));
    }

  private:
    std::string root_;
};

inline std::uint64_t wide_number(std::string_view text) { return std::strtoull(std::string(text).c_str(), nullptr, 0); }
/// A thousand times the number that starts text such as "2.5 GT/s"; 0 without one.
inline int thousandths(std::string_view text) {
    constexpr double largest = 1e6;
    double number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return number > 0 && number < largest ? static_cast<int>(number * 1000) : 0;
}

}  // namespace tilebind
