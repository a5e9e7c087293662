#include "decide/job_slots.hpp"

#include "base/lists.hpp"
#include "plan/grant.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

/// The length of one tile or one CPU, which divides evenly into up to 16 and into most other usual numbers.
constexpr long long unit_length = 720720LL * 4;

void add_extent(Extents& extents, long long start, long long length, Fraction part) {
    const auto edge = [&](int index) { return start + length * index / part.count; };
    extents.emplace_back(edge(part.index), edge(part.index + 1) - edge(part.index));
}

}  // namespace

JobSlots::JobSlots(const RankState& state) : state_(state) {
    Notes ignored;
    const auto attempt = [&](const Request& tried, const OptionSet&) {
        request_ = tried;
        if (tried.any_part) count_parts();
    };
    attempt(fit_defaults(state.asked, ignored, attempt), {});
}

void JobSlots::count_parts() {
    request_.ranks = 1;
    request_.cpu_only = {};
    // Tiles are divided for the number of parts, whatever the ranks of each task.
    request_.parts = std::max(request_.any_part.value_or(1), 1);
    if (const int slices = request_.per == Per::slice ? group().slices : 0; slices > 0) request_.slices = slices;
    request_.parts = 1;
    const auto whole = group();
    const int each = request_.gpus_per_rank == all_gpus ? count_of(whole.units) : request_.gpus_per_rank.value_or(1);
    const int fitting = whole.has_gpus() ? count_of(whole.units) / each
                                         : core_count(state_.node, whole.cpus) / request_.cores_per_rank.value_or(1);
    request_.parts = request_.any_part == part_per_device ? std::max(fitting, 1) : request_.any_part.value_or(1);
}

Group JobSlots::group() const {
    return common_grant(state_.node, state_.environment, state_.inherited, request_).groups.front();
}

const Extents& JobSlots::extents_of(int number) {
    auto& extents = known_[number];
    if (!extents.empty()) return extents;
    request_.part = number;
    const auto own = group();
    const long long slice_length = unit_length / request_.slices.value_or(1);
    for (const auto& unit : own.units)
        for (const auto leaf : unit.leaves) {
            const long long tile = leaf.card * limits::parts_per_card + std::max(leaf.part, 0);
            add_extent(extents, tile * unit_length + std::max(unit.devices[0].slice, 0) * slice_length, slice_length,
                       own.of_devices);
        }
    if (own.has_gpus()) return extents;
    // Without GPUs a part is its cores. Where parts outnumber those, each has a point of its own on one.
    const bool shares_cores =
        count() > core_count(state_.node, request_.cpus.value_or(state_.node.allowed_cpus) - request_.reserve);
    for (const int cpu : own.cpus.members())
        add_extent(extents, (limits::cards * limits::parts_per_card + cpu) * unit_length, unit_length,
                   shares_cores ? Fraction{number, count()} : Fraction{});
    return extents;
}

}  // namespace tilebind
