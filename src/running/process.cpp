#include "running/process.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/files.hpp"
#include "base/text.hpp"
#include "probe/kernel.hpp"

namespace tilebind {
namespace {

std::string proc_path(pid_t pid, std::string_view file) { return fmt::format("/proc/{}/{}", pid, file); }

/// One read. The kernel walks page tables for each line of numa_maps that is asked for.
template <std::size_t Bytes>
std::string start_of(const std::string& path) {
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, Bytes> block{};
    const auto count = file ? read(file.get(), block.data(), block.size()) : 0;
    return {block.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

std::optional<Bitmap> nodes_in(std::string_view list) try { return Bitmap::parse(list); } catch (const Error&) {
    return std::nullopt;
}

}  // namespace

std::optional<ProcessStat> parse_process_stat(std::string_view line) {
    // The name may hold spaces and brackets.
    const auto open = line.find('(');
    const auto close = line.rfind(')');
    if (close == std::string_view::npos || open > close) return std::nullopt;
    const auto fields = split_nonempty(line.substr(close + 1), ' ');
    if (fields.size() < 18) return std::nullopt;
    const auto number = [&](int index) {
        return std::clamp(leading_number(fields[index], 10).value_or(0), 0LL, 1LL << 60);
    };
    constexpr long long kernel_thread = 0x200000;  // PF_KTHREAD
    constexpr long long fork_without_exec = 0x40;  // PF_FORKNOEXEC
    return ProcessStat{std::string(line.substr(open + 1, close - open - 1)),
                       fields[0][0],
                       whole_number(fields[1]).value_or(0),
                       (number(6) & kernel_thread) != 0,
                       (number(6) & fork_without_exec) != 0,
                       number(11) + number(12),
                       whole_number(fields[17]).value_or(1)};
}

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

Environment parse_variables(std::string_view block) {
    Environment environment;
    for (const auto entry : split_nonempty(block, '\0'))
        if (const auto equals = entry.find('=');
            equals != std::string_view::npos && !environment.has(entry.substr(0, equals)))
            environment.set(std::string(entry.substr(0, equals)), std::string(entry.substr(equals + 1)));
    return environment;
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

std::optional<ProcessStat> stat_of_process(pid_t pid) {
    const auto stat = parse_process_stat(start_of<512>(proc_path(pid, "stat")));
    return stat && !stat->has_ended() ? stat : std::nullopt;
}

bool is_own_process(pid_t pid) {
    struct stat folder {};
    return stat(proc_path(pid, "").c_str(), &folder) == 0 && folder.st_uid == geteuid();
}

std::optional<Environment> variables_of_process(pid_t pid) {
    const auto block = read_file(proc_path(pid, "environ"));
    return block ? std::optional(parse_variables(*block)) : std::nullopt;
}

std::optional<MemoryBinding> memory_of_process(pid_t pid, const Bitmap& all) {
    // A kernel without NUMA has no such file, and no policies.
    static const bool has_numa = exists("/proc/self/numa_maps");
    if (!has_numa) return MemoryBinding{"default", {}};
    auto binding = parse_memory_policy(start_of<96>(proc_path(pid, "numa_maps")));
    if (!binding || !binding->nodes.empty() || all.size() < 2) return binding;
    const auto allowed = nodes_in(field(read_value(proc_path(pid, "status")), "Mems_allowed_list:"));
    if (allowed && !allowed->empty() && !allowed->contains(all)) binding = {"cpuset", *allowed};
    return binding;
}

std::string device_cgroup_of_process(pid_t pid) {
    return parse_device_cgroup(start_of<4096>(proc_path(pid, "cgroup")));
}

CpuSet cpus_of_process(pid_t pid, int threads) {
    CpuSet cpus;
    for (const int thread : threads > 1 ? numbered_entries(proc_path(pid, "task"), "") : std::vector{pid})
        cpus |= affinity_of(thread).value_or(CpuSet{});
    return cpus;
}

int busy_threads_of_process(pid_t pid) {
    int busy = 0;
    for (const auto& thread : list_folder(proc_path(pid, "task"))) {
        const auto stat = parse_process_stat(start_of<512>(proc_path(pid, "task/" + thread + "/stat")));
        busy += stat && stat->state == 'R' ? 1 : 0;
    }
    return busy;
}

}  // namespace tilebind
