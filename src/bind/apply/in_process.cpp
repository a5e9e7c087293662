// Binding from inside the program, where no exec follows.
#include "apply/in_process.hpp"

#include <malloc.h>

#include <atomic>
#include <cstdlib>

#include "apply/binding.hpp"
#include "apply/loaded_libraries.hpp"
#include "apply/thread_pools.hpp"
#include "base/process_record.hpp"
#include "base/text.hpp"
#include "gather/assign.hpp"
#include "observe/observe.hpp"
#include "plan/variables.hpp"
#include "probe/shown_variables.hpp"
#include "tilebind/launch.hpp"
#include "tilebind/probe.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// Once it has, OpenMP's places no longer tell which CPUs the process has.
std::atomic<bool> has_moved_process = false;

template <class... Arguments>
std::optional<int> call_if_loaded(const char* file, const char* name, Arguments... arguments) {
    const LoadedLibrary library(file);
    auto* function = library.function<int(Arguments...)>(name);
    return function != nullptr ? std::optional(function(arguments...)) : std::nullopt;
}

Call call_of_this_process(const Options& asked, const Environment& environment, RankOverride given, Moment moment) {
    return {.environment = environment,
            .asked = asked,
            .moment = moment,
            .given = given,
            .program = {program_invocation_name},
            .openmp_cpus = has_moved_process ? CpuSet{} : openmp_pinned_cpus(environment),
            .has_fixed_places = has_immovable_places(environment)};
}

PreparedBinding prepared_from(const Node& node, const Environment& environment, const Assignment& assignment) {
    return {assignment, resolve(assignment), default_thread_counts(node, environment, assignment.cpus_before)};
}

PreparedBinding prepare(Call call, std::string_view node_source) {
    const auto node = node_for(node_source, call.environment);
    call.asked.is_node_typed = !node_source.empty();
    return prepared_from(node, call.environment, assign(node, call));
}

PreparedBinding prepare_without_mask(const Options& asked, const Environment& environment, RankOverride given,
                                     std::string_view node_source, const Exchange& exchange) {
    if (asked.request.any_part)
        refuse("--part any must act before a GPU runtime starts; launch with `tilebind run --part any`");
    auto call = call_of_this_process(asked, environment, given, Moment::after_start);
    call.exchange = exchange;
    return prepare(std::move(call), node_source);
}

/// glibc reads its variables only as a process starts.
void keep_own_heap() {
    constexpr int never = -1;
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, never);
}

/// The launcher's count of the ranks on this node, if it tells one.
std::optional<int> launchers_ranks(const Environment& environment) try {
    const auto rank = observe_job(environment, {}, Moment::after_start).rank;
    return rank.launcher.empty() || rank.local_size == rank_per_device ? std::nullopt : std::optional(rank.local_size);
} catch (const Error&) {
    return std::nullopt;
}

}  // namespace

Node node_for(std::string_view source, const Environment& environment) {
    return load_node(source.empty() ? Settings(environment).node_source() : std::string(source), environment);
}

// Importing a framework loads CUDA's and ROCm's libraries without starting them, so each is asked something that it
// refuses until it has started. Intel's drivers are loaded only by starting.
std::optional<std::string> started_runtime() {
    constexpr int cuda_not_started = 3;
    constexpr int hsa_version_attribute = 0;
    int answer = 0;
    if (call_if_loaded("libcuda.so.1", "cuDeviceGetCount", &answer).value_or(cuda_not_started) != cuda_not_started)
        return "CUDA";
    if (call_if_loaded("libhsa-runtime64.so.1", "hsa_system_get_info", hsa_version_attribute, &answer) == 0)
        return "ROCm";
    for (const auto& path : loaded_files())
        if (has_text(path, "/libze_intel_gpu") || has_text(path, "/libigdrcl")) return "Intel's GPU driver";
    return std::nullopt;
}

PreparedBinding prepare_binding(const Options& asked, const Environment& environment, RankOverride given,
                                std::string_view node_source, const std::function<void()>& while_waiting) {
    // Such a program takes its device from that choice, so it needs no mask.
    if (tilebind_process_record.has_live_choice)
        return prepare_without_mask(asked, environment, given, node_source, {});
    auto call = call_of_this_process(asked, environment, given, Moment::in_process);
    call.while_waiting = while_waiting;
    auto prepared = prepare(std::move(call), node_source);
    const auto changes_view = [&](const auto& entry) {
        return holds(variable::read_by_runtimes, entry.first) && environment.get(entry.first) != entry.second;
    };
    const auto& variables = prepared.assignment.share.env;
    if (const auto runtime = started_runtime(); runtime && std::ranges::any_of(variables, changes_view))
        fail(ErrorKind::failed,
             "{} has started in this process and has read its mask already, so a binding would not reach it; "
             "bind before the first use of a GPU, or launch with `tilebind run`",
             *runtime);
    return prepared;
}

PreparedBinding prepare_binding_among(const Options& asked, const Environment& environment, const NodeRanks& peers,
                                      std::string_view node_source) {
    const bool has_own_part = asked.is_typed("gpus") || asked.is_typed("part");
    const auto ranks = peers.spans_job || has_own_part ? peers.ranks : launchers_ranks(environment);
    if (ranks == peers.ranks)
        return prepare_without_mask(asked, environment, {peers.rank, peers.ranks}, node_source, peers.exchange);
    if (!ranks || ranks < peers.ranks)
        refuse(
            "the communicator has only some of the job's ranks, and no launcher says how many this node has; bind by "
            "MPI_COMM_WORLD, or say what this communicator may use with --gpus or --part");
    // The other ranks may bind by communicators of their own, so none may take the whole node. Those of this one
    // are let go first, since the ranks of the launch may have to meet.
    if (peers.exchange) peers.exchange("");
    auto prepared = prepare_without_mask(asked, environment, {}, node_source, {});
    if (peers.rank == 0 && !prepared.assignment.is_in_force)
        prepared.assignment.notes.push_back(fmt::format(
            "the communicator has {} of the {} ranks on this node, so each takes its share among all {}; --gpus or "
            "--part says what the communicator may divide instead",
            peers.ranks, *ranks, *ranks));
    return prepared;
}

PreparedBinding prepare_binding_near(const Options& asked, const Environment& environment, std::string_view device,
                                     std::string_view node_source) {
    const auto node = node_for(node_source, environment);
    const auto call = call_of_this_process(asked, environment, {0, 1}, Moment::after_start);
    return prepared_from(node, environment, assign_near(node, call, device));
}

Assignment apply_prepared(const PreparedBinding& prepared) {
    const auto& binding = prepared.binding;
    auto assignment = prepared.assignment;
    append(assignment.notes, apply_binding(assignment, binding, Reach::all_threads));
    for (const auto& name : binding.unset) unsetenv(name.c_str());
    for (const auto& [name, value] : binding.set) setenv(name.c_str(), value.c_str(), 1);
    ++tilebind_process_record.bindings;
    if (binding.cpus) has_moved_process = true;
    if (sets(binding.set, variable::most_mappings)) keep_own_heap();
    if (!assignment.is_in_force && !assignment.changes_nothing)
        append(assignment.notes, update_thread_pools(binding, prepared.default_thread_counts));
    if (!assignment.is_in_force && !assignment.changes_nothing) show_own_variables();
    return assignment;
}

Assignment bind(const Request& request, RankOverride given, std::string_view node_source) {
    const auto environment = Environment::current();
    return apply_prepared(prepare_binding(options_of(request), environment, given, node_source));
}

Assignment bind_near(std::string_view device, const Request& request, std::string_view node_source) {
    const auto environment = Environment::current();
    return apply_prepared(prepare_binding_near(options_of(request), environment, device, node_source));
}

Assignment bind_among(const NodeRanks& peers, const Request& request, std::string_view node_source) {
    const auto environment = Environment::current();
    return apply_prepared(exchanging_once(peers.exchange, [&](const Exchange& once) {
        return prepare_binding_among(options_of(request), environment, {peers.rank, peers.ranks, peers.spans_job, once},
                                     node_source);
    }));
}

}  // namespace tilebind
