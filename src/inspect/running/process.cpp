#include "running/process.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "probe/kernel.hpp"

namespace tilebind {
namespace {

std::optional<Bitmap> nodes_in(std::string_view list) try { return Bitmap::parse(list); } catch (const Error&) {
    return std::nullopt;
}

}  // namespace

std::optional<MemoryBinding> parse_memory_policy(std::string_view text) {
    auto words = split_nonempty(text.substr(0, text.find('\n')), ' ');
    // Two policies have a space in their name.
    if (words.size() > 2 && words[1] == "weighted") words.erase(words.begin() + 1);
    if (words.size() < 2) return std::nullopt;
    const auto last = words.size() > 2 && words[2].starts_with("(many)") ? words[2] : words[1];
    const auto colon = last.find(':');
    const auto nodes = nodes_in(colon == std::string_view::npos ? "" : last.substr(colon + 1));
    if (!nodes) return std::nullopt;
    return MemoryBinding{std::string(words[1].substr(0, words[1].find_first_of("=:"))), *nodes};
}

std::string parse_device_cgroup(std::string_view text) {
    std::string unified;
    for (const auto line : split(text, '\n')) {
        const auto parts = split(line, ':');
        if (parts.size() < 3) continue;
        const auto path = line.substr(parts[0].size() + parts[1].size() + 2);
        if (holds(split(parts[1], ','), "devices")) return std::string(path);
        if (parts[1].empty()) unified = path;
    }
    return unified;
}

bool is_own_process(pid_t pid) {
    struct stat folder {};
    return stat(proc_path(pid, "").c_str(), &folder) == 0 && folder.st_uid == geteuid();
}

std::optional<MemoryBinding> memory_of_process(pid_t pid, const Bitmap& all) {
    // A kernel without NUMA has no such file, and no policies.
    static const bool has_numa = exists("/proc/self/numa_maps");
    if (!has_numa) return MemoryBinding{"default", {}};
    // The kernel walks page tables for each line that is asked for.
    auto binding = parse_memory_policy(read_start(proc_path(pid, "numa_maps"), 96));
    if (!binding || !binding->nodes.empty() || all.size() < 2) return binding;
    const auto allowed = nodes_in(field(read_value(proc_path(pid, "status")), "Mems_allowed_list:"));
    if (allowed && !allowed->empty() && !allowed->contains(all)) binding = {"cpuset", *allowed};
    return binding;
}

std::string device_cgroup_of_process(pid_t pid) {
    return parse_device_cgroup(read_start(proc_path(pid, "cgroup"), 4096));
}

CpuSet cpus_of_process(pid_t pid, int threads) {
    const auto all = threads > 1 ? numbered_entries(proc_path(pid, "task"), "") : std::vector{pid};
    return union_of(all, [](pid_t thread) { return affinity_of(thread).value_or(CpuSet{}); });
}

bool is_running(pid_t thread) {
    const auto stat = parse_process(read_start(proc_path(thread, fmt::format("task/{}/stat", thread)), 512));
    return stat && stat->state == 'R';
}

}  // namespace tilebind
