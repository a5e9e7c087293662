#include "probe/cpu_quota.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

/// Version 2 has "QUOTA PERIOD" in one file. No limit reads "max" there, and -1 in version 1.
std::optional<int> quota_in(const std::string& folder, bool is_version_2) {
    const auto text = read_value(folder + (is_version_2 ? "/cpu.max" : "/cpu.cfs_quota_us"));
    const auto quota = leading_number(text, 10).value_or(0);
    if (quota <= 0) return std::nullopt;
    const auto period =
        leading_number(is_version_2 ? text.substr(text.find(' ') + 1) : read_value(folder + "/cpu.cfs_period_us"), 10)
            .value_or(0);
    if (period <= 0) return std::nullopt;
    return static_cast<int>(std::clamp<long long>(quota / period, 1, limits::cpus));
}

}  // namespace

std::optional<int> cpu_quota() {
    std::optional<int> least;
    const auto groups = read_value("/proc/self/cgroup");
    for (const auto line : split(groups, '\n')) {
        const auto fields = split(line, ':');
        if (fields.size() < 3 || (!fields[1].empty() && !holds(split(fields[1], ','), "cpu"))) continue;
        const bool is_version_2 = fields[1].empty();
        // A container may have its own cgroup mounted as the root, so the walk goes on past folders that are missing.
        for (auto path = line.substr(fields[0].size() + fields[1].size() + 2);;
             path = path.substr(0, path.rfind('/'))) {
            if (path == "/") continue;
            const auto quota =
                quota_in(fmt::format("/sys/fs/cgroup{}{}", is_version_2 ? "" : "/cpu", path), is_version_2);
            if (quota && (!least || quota < least)) least = quota;
            if (!holds(path, '/')) break;
        }
    }
    return least;
}

}  // namespace tilebind
