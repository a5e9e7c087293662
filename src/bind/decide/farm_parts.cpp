#include "decide/farm_parts.hpp"

#include "base/lists.hpp"
#include "place/cores.hpp"
#include "place/groups.hpp"
#include "plan/defaults.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

/// How many bytes of the lock file stand for one tile or one CPU. 720,720 is the least multiple of all numbers up to
/// 16, so that many tasks divide a range exactly, also on each of a tile's four slices.
constexpr long long unit_length = 720720LL * 4;
/// The CPUs' ranges follow those of all possible tiles.
constexpr long long first_cpu_unit = limits::cards * limits::parts_per_card;

Extent fraction_of(Extent whole, Fraction fraction) {
    const auto edge = [&](int index) { return whole.start + whole.length * index / fraction.count; };
    return {edge(fraction.index), edge(fraction.index + 1) - edge(fraction.index)};
}

Group group_under(const Situation& situation, const Request& request) {
    return groups_in_common(situation.node, situation.environment, situation.inherited, request).groups.front();
}

/// With the number of parts and of slices. Both are the same for every task, whatever its ranks.
Request with_part_count(const Situation& situation, Request request) {
    if (!request.any_part) return request;
    request.ranks = 1;
    request.cpu_only = {};
    if (request.per == Per::slice) {
        request.parts = std::max(*request.any_part, 1);
        if (const int slices = group_under(situation, request).slices; slices > 0) request.slices = slices;
    }
    request.parts = 1;
    const auto whole = group_under(situation, request);
    const int devices = count_of(whole.units);
    const int devices_each = request.gpus_per_rank == all_gpus ? devices : request.gpus_per_rank.value_or(1);
    const int fitting = whole.has_gpus() ? devices / devices_each
                                         : core_count(situation.node, whole.cpus) / request.cores_per_rank.value_or(1);
    request.parts = request.any_part == part_per_device ? std::max(fitting, 1) : *request.any_part;
    return request;
}

Extents extents_of_devices(const Group& part, int slices) {
    Extents extents;
    for (const auto& unit : part.units)
        for (const auto leaf : unit.leaves) {
            const long long tile = leaf.card * limits::parts_per_card + std::max(leaf.part, 0);
            const Fraction slice{std::max(unit.devices[0].slice, 0), slices};
            extents.push_back(fraction_of(fraction_of({tile * unit_length, unit_length}, slice), part.of_devices));
        }
    return extents;
}

/// Without GPUs a part is its cores. Where parts outnumber those, each has a fraction of its own on one.
Extents extents_of_cpus(const Node& node, const Request& request, const Group& part) {
    const int cores = core_count(node, request.cpus.value_or(node.allowed_cpus) - request.reserve);
    const auto fraction = request.parts > cores ? Fraction{request.part, request.parts} : Fraction{};
    return transformed(part.cpus.members(), [&](int cpu) {
        return fraction_of({(first_cpu_unit + cpu) * unit_length, unit_length}, fraction);
    });
}

}  // namespace

FarmParts::FarmParts(const Situation& situation) : situation_(situation) {
    const auto counted_under = [&](const Options& options) { return with_part_count(situation, options.request); };
    request_ = counted_under(without_unmet_defaults(layered_options(situation), counted_under));
}

const Extents& FarmParts::extents_of(int number) {
    auto& extents = known_[number];
    if (!extents.empty()) return extents;
    auto request = request_;
    request.part = number;
    const auto part = group_under(situation_, request);
    extents = part.has_gpus() ? extents_of_devices(part, request.slices.value_or(1))
                              : extents_of_cpus(situation_.node, request, part);
    return extents;
}

}  // namespace tilebind
