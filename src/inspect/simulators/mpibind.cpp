// mpibind gives each NUMA node tasks in proportion to its GPUs, and divides its cores and GPUs among them.
#include "simulators/mpibind.hpp"

#include <numeric>

#include "base/text.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

struct MpibindOptions {
    int threads = 0;           // From OMP_NUM_THREADS.
    int threads_per_core = 0;  // From smt:N.
    bool is_greedy = true;
};

/// Some CPUs and the numbers of their GPUs.
struct MpibindShare {
    CpuSet cpus;
    Bitmap gpus;
    int threads = 0;
};

/// Neighbours stay together, and the first takers get the remainder. Takers share a thing if there are too few.
std::vector<Bitmap> dealt(const std::vector<Bitmap>& things, int takers) {
    std::vector<Bitmap> shares(takers);
    const int many = std::max(count_of(things), takers);
    const int few = std::min(count_of(things), takers);
    int member = 0;
    for (int group = 0; group < few; ++group) {
        const int end = member + many / few + (group < many % few ? 1 : 0);
        for (; member < end; ++member) {
            if (takers == few)
                shares[group] |= things[member];
            else
                shares[member] |= things[group];
        }
    }
    return shares;
}

std::vector<Bitmap> one_by_one(const Bitmap& set) {
    return transformed(set.members(), [](int member) {
        Bitmap one;
        one.insert(member);
        return one;
    });
}

std::optional<MpibindOptions> read_mpibind_options(const Environment& environment, std::string_view options) {
    MpibindOptions asked;
    const auto threads = environment.get("OMP_NUM_THREADS").value_or("");
    if (!is_known(threads)) return std::nullopt;
    asked.threads = whole_number(threads.substr(0, threads.find(','))).value_or(0);
    for (const auto option : split(options, ',')) {
        const int level = option.starts_with("smt:") ? whole_number(option.substr(4)).value_or(0) : 0;
        if (level > 0)
            asked.threads_per_core = level;
        else if (is_among(option, {"greedy", "greedy:0", "greedy:1"}))
            asked.is_greedy = option != "greedy:0";
        else if (!is_among(option, {"on", "verbose", "omp_places", "omp_proc_bind"}) && !option.starts_with("verbose:"))
            return std::nullopt;
    }
    return asked;
}

/// The largest remainders get the tasks that are left over.
std::vector<int> tasks_of(const std::vector<MpibindShare>& numas, int tasks, int gpus) {
    auto counts = transformed(numas, [&](const MpibindShare& numa) { return tasks * numa.gpus.size() / gpus; });
    std::vector<int> order(numas.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int at) { return tasks * numas[at].gpus.size() % gpus; });
    for (const int at : std::span(order).first(tasks - std::reduce(counts.begin(), counts.end()))) ++counts[at];
    return counts;
}

/// Threads take the first CPUs of the largest parts of the NUMA node that give each thread its own.
std::vector<MpibindShare> divided(const Node& node, const MpibindShare& numa, int tasks, const MpibindOptions& asked) {
    const auto parts_at = [&](Level level) {
        return filtered(domains(node, level), [&](const CpuSet& part) { return numa.cpus.contains(part); });
    };
    auto parts = parts_at(Level::core);
    const int cores = count_of(parts);
    const int threads =
        asked.threads > 0 ? asked.threads : std::max(1, cores * std::max(1, asked.threads_per_core) / tasks);
    const long long wanted = 1LL * threads * tasks;
    for (const auto level : {Level::cache, Level::numa})
        if (auto larger = parts_at(level); asked.threads_per_core == 0 && count_of(larger) >= wanted)
            parts = std::move(larger);
    const auto width = asked.threads_per_core > 0 ? asked.threads_per_core : (wanted + cores - 1) / cores;
    for (auto& part : parts)
        part = run_of(one_by_one(part), 0, static_cast<int>(std::min<long long>(width, part.size())));
    auto cpus = dealt(parts, tasks);
    // Tasks on one core divide its hardware threads.
    for (auto first = cpus.begin(); first != cpus.end();) {
        const auto sharers = static_cast<int>(std::count(first, cpus.end(), *first));
        first = std::ranges::copy(dealt(one_by_one(*first), sharers), first).out;
    }
    const auto gpus = dealt(one_by_one(numa.gpus), tasks);
    std::vector<MpibindShare> shares;
    shares.reserve(tasks);
    for (int task = 0; task < tasks; ++task) shares.push_back({cpus[task], gpus[task], threads});
    return shares;
}

std::vector<MpibindShare> task_shares(const Node& node, const std::vector<MpibindShare>& numas, int tasks,
                                      const MpibindOptions& asked) {
    std::vector<MpibindShare> shares;
    const auto gpus = transformed(numas, &MpibindShare::gpus);
    if (asked.is_greedy && tasks < count_of(numas)) {
        const auto own_gpus = dealt(gpus, tasks);
        for (const auto& cpus : dealt(transformed(numas, &MpibindShare::cpus), tasks))
            shares.push_back({cpus, own_gpus[shares.size()], asked.threads > 0 ? asked.threads : cpus.size()});
        return shares;
    }
    const auto counts = tasks_of(numas, tasks, union_of(gpus).size());
    for (std::size_t at = 0; at < numas.size(); ++at)
        if (counts[at] > 0) append(shares, divided(node, numas[at], counts[at], asked));
    return shares;
}

}  // namespace

bool lay_out_mpibind(Node node, const Environment& environment, std::string_view options, LineLayout& layout) {
    const auto asked = read_mpibind_options(environment, options);
    if (!asked || environment.has("FLUX_MPIBIND_USE_TOPOFILE") ||
        asked->threads_per_core > node.cores.at(0).cpus.size())
        return false;
    if (const auto restricted = environment.get("MPIBIND_RESTRICT")) {
        // It may also name a file, or NUMA nodes.
        const bool is_list = restricted->find_first_not_of("0123456789,-") == std::string_view::npos;
        if (!is_list || environment.get("MPIBIND_RESTRICT_TYPE").value_or("cpu") != "cpu") return false;
        node.allowed_cpus = node.cpus() & Bitmap::parse(*restricted, "MPIBIND_RESTRICT");
    }
    auto numas = transformed(domains(node, Level::numa), [](const CpuSet& cpus) { return MpibindShare{cpus, {}}; });
    const auto gpus = numbered_gpus(node, environment);
    for (int number = 0; number < count_of(gpus); ++number) {
        const auto& card = node.card(gpus[number]);
        const auto is_home = [&](const MpibindShare& numa) { return numa.cpus.intersects(card.cpus); };
        if (card.vendor == Vendor::intel || std::ranges::count_if(numas, is_home) != 1) return false;
        std::ranges::find_if(numas, is_home)->gpus.insert(number);
    }
    if (gpus.empty()) return false;
    layout.job_gpus = node.working_leaves();
    for (const auto& share : task_shares(node, numas, layout.ranks, *asked)) {
        layout.cpus.push_back(share.cpus);
        layout.masks.push_back(mask_of(node, environment, joined(share.gpus.members(), ",")));
        layout.masks.back().emplace_back("OMP_NUM_THREADS", std::to_string(share.threads));
    }
    return true;
}

}  // namespace tilebind
