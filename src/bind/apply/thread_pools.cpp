#include "apply/thread_pools.hpp"

#include <sys/sysinfo.h>
#include <unistd.h>

#include <array>

#include "apply/binding.hpp"
#include "apply/loaded_libraries.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "place/cores.hpp"
#include "probe/kernel.hpp"

namespace tilebind {
namespace {

constexpr const char* openmp_count = "OMP_NUM_THREADS";

struct PoolKind {
    const char* get;
    const char* set;
    const char* variable;         ///< It reads this one before OpenMP's.
    bool has_own_threads = true;  ///< Otherwise it follows the OpenMP runtime unless that variable is set.
};

// Each of these may also set OpenMP's count, which therefore comes after them.
constexpr std::array pool_kinds{
    PoolKind{"openblas_get_num_threads", "openblas_set_num_threads", "OPENBLAS_NUM_THREADS"},
    PoolKind{"openblas_get_num_threads64_", "openblas_set_num_threads64_", "OPENBLAS_NUM_THREADS"},
    PoolKind{"scipy_openblas_get_num_threads", "scipy_openblas_set_num_threads", "OPENBLAS_NUM_THREADS"},
    PoolKind{"scipy_openblas_get_num_threads64_", "scipy_openblas_set_num_threads64_", "OPENBLAS_NUM_THREADS"},
    PoolKind{"MKL_Get_Max_Threads", "MKL_Set_Num_Threads", "MKL_NUM_THREADS", false},
    // PyTorch's at::get_num_threads and at::set_num_threads.
    PoolKind{"_ZN2at15get_num_threadsEv", "_ZN2at15set_num_threadsEi", "MKL_NUM_THREADS"},
};

std::vector<LoadedLibrary> all_loaded() {
    std::vector<LoadedLibrary> libraries;
    for (const auto& file : loaded_files()) libraries.emplace_back(file);
    return libraries;
}

/// 0 from a library that lacks the function.
template <class... Arguments>
int answer_of(const LoadedLibrary& library, const char* name, Arguments... arguments) {
    auto* function = library.function<int(Arguments...)>(name);
    return function != nullptr ? function(arguments...) : 0;
}

/// LLVM's and Intel's runtimes share their source. They start at their first call, and GCC's when it is loaded.
bool is_llvm_openmp(const LoadedLibrary& runtime) { return runtime.function<void()>("kmp_get_blocktime") != nullptr; }

CpuSet cpus_of_places(const LoadedLibrary& runtime) {
    CpuSet cpus;
    auto* list = runtime.function<void(int, int*)>("omp_get_place_proc_ids");
    for (int place = 0; list != nullptr && place < answer_of(runtime, "omp_get_num_places"); ++place) {
        std::vector<int> members(answer_of(runtime, "omp_get_place_num_procs", place));
        list(place, members.data());
        for (const int cpu : members) cpus.insert(cpu);
    }
    return cpus;
}

std::optional<int> count_in(const Environment& variables, std::string_view name) {
    const auto count = whole_number(trim(variables.get(name).value_or("")));
    return count > 0 ? count : std::nullopt;
}

/// What the pool would read now, if the binding has written that.
std::optional<int> written_count(const PoolKind& kind, const Environment& written, const Environment& environment) {
    if (environment.has(kind.variable) || !kind.has_own_threads) return count_in(written, kind.variable);
    return count_in(written, openmp_count);
}

void set_counts(const std::vector<LoadedLibrary>& libraries, const std::vector<LoadedLibrary>& runtimes,
                const Environment& written, const std::vector<int>& default_counts) {
    std::vector<std::pair<void (*)(int), int>> calls;
    const auto add = [&](const LoadedLibrary& pool, const char* get, const char* set, std::optional<int> wanted) {
        const int now = answer_of(pool, get);
        // A program that has asked for fewer threads keeps them, as it does under `run`.
        const int count = wanted && (now > *wanted || holds(default_counts, now)) ? *wanted : now;
        if (count > 0) calls.emplace_back(pool.function<void(int)>(set), count);
    };
    const auto environment = Environment::current();
    for (const auto& kind : pool_kinds)
        if (const auto wanted = written_count(kind, written, environment))
            for (const auto& pool : libraries_with(libraries, kind.set)) add(pool, kind.get, kind.set, wanted);
    for (const auto& runtime : runtimes)
        add(runtime, "omp_get_max_threads", "omp_set_num_threads", count_in(written, openmp_count));
    for (const auto& [set, count] : calls) set(count);
}

/// A runtime gives each new thread the CPUs that it knew at its start, and leaves alone a thread that it uses again.
/// So its team is made now, and then bound.
void bind_team(const LoadedLibrary& runtime, const CpuSet& cpus) {
    if (auto* parallel = runtime.function<void(void (*)(void*), void*, unsigned, unsigned)>("GOMP_parallel"))
        parallel([](void* /*data*/) {}, nullptr, 0, 0);
    Binding of_cpus;
    of_cpus.cpus = cpus;
    apply_binding({}, of_cpus, Reach::all_threads);
}

/// GCC's threads inherit their CPUs unless it pins them.
bool has_old_cpus(const LoadedLibrary& runtime, const CpuSet& places, const CpuSet& cpus) {
    if (!places.empty()) return places != cpus;
    return is_llvm_openmp(runtime) && answer_of(runtime, "omp_get_num_procs") != cpus.size();
}

/// Returns a note, or nothing.
std::string keep_inside(const LoadedLibrary& runtime, const std::optional<CpuSet>& cpus, const Environment& written) {
    const bool pins = answer_of(runtime, "omp_get_proc_bind") != 0;
    const auto places = cpus_of_places(runtime);
    if (cpus && has_old_cpus(runtime, places, *cpus)) {
        bind_team(runtime, *cpus);
        if (pins)
            return fmt::format(
                "OpenMP fixed its places on CPUs {} before this binding, so its threads now float on CPUs {}, and a "
                "team of another size may leave them; launch with `tilebind run`, or without OMP_PROC_BIND and "
                "OMP_PLACES",
                places.list(), cpus->list());
    }
    if (!pins && written.has("OMP_PROC_BIND"))
        return "OpenMP read its settings before this binding, so --threads pins no thread; launch with `tilebind run`";
    return "";
}

bool may_pin_threads(const Environment& environment) {
    constexpr std::array pinning{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"};
    return std::ranges::any_of(pinning, [&](const char* name) { return environment.has(name); });
}

}  // namespace

bool has_immovable_places(const Environment& environment) {
    const auto has_places = [](const LoadedLibrary& runtime) {
        return !is_llvm_openmp(runtime) && !cpus_of_places(runtime).empty();
    };
    return may_pin_threads(environment) &&
           std::ranges::any_of(libraries_with(all_loaded(), "omp_set_num_threads"), has_places);
}

CpuSet openmp_pinned_cpus(const Environment& environment) {
    CpuSet cpus;
    if (!may_pin_threads(environment)) return cpus;
    for (const auto& runtime : libraries_with(all_loaded(), "omp_set_num_threads")) {
        // A question would start LLVM's runtime on the old CPUs. If it has started, its threads sit on its places.
        if (is_llvm_openmp(runtime))
            for (const int thread : numbered_entries("/proc/self/task", "")) cpus |= affinity_of(thread).value_or(cpus);
        else
            cpus |= cpus_of_places(runtime);
    }
    return cpus;
}

std::vector<int> default_thread_counts(const Node& node, const Environment& environment, const CpuSet& cpus) {
    std::vector counts{cpus.size(), core_count(node, cpus), get_nprocs(), count_of(node.cores),
                       count_in(environment, openmp_count).value_or(0)};
    for (const auto& kind : pool_kinds) counts.push_back(count_in(environment, kind.variable).value_or(0));
    return counts;
}

std::vector<std::string> update_thread_pools(const Binding& binding, const std::vector<int>& default_counts) {
    const auto libraries = all_loaded();
    const auto runtimes = libraries_with(libraries, "omp_set_num_threads");
    if (std::ranges::count_if(runtimes, is_llvm_openmp) > 1)
        return {
            "two OpenMP runtimes of LLVM's or Intel's are loaded, and starting both would stop the program, so its "
            "thread pools are left as they are; link one runtime, or launch with `tilebind run`"};
    auto written = Environment().with(binding.set);
    // Without the variable, a pool that started now would count the process's CPUs.
    if (binding.cpus && !Environment::current().has(openmp_count))
        written.set(openmp_count, std::to_string(binding.cpus->size()));
    set_counts(libraries, runtimes, written, default_counts);
    const auto in_parallel = [](const LoadedLibrary& runtime) { return answer_of(runtime, "omp_in_parallel") != 0; };
    if (!runtimes.empty() && (gettid() != getpid() || std::ranges::any_of(runtimes, in_parallel)))
        return {
            "OpenMP keeps a thread count for each thread, so only the one that binds has the new count; bind from "
            "the main thread, outside any parallel region"};
    std::vector<std::string> notes;
    for (const auto& runtime : runtimes)
        if (auto note = keep_inside(runtime, binding.cpus, written); !note.empty()) notes.push_back(std::move(note));
    sort_unique(notes);
    return notes;
}

}  // namespace tilebind
