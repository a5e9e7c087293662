// The plan of a rank that knows nothing of the others.
#include "base/text.hpp"
#include "options/request.hpp"
#include "plan/cores.hpp"
#include "plan/grant.hpp"
#include "plan/one_rank.hpp"
#include "plan/pins.hpp"
#include "plan/shares.hpp"
#include "plan/stages.hpp"

namespace tilebind {

bool keeps_devices(const Grant& grant) { return grant.own_devices || grant.devices.size() <= 1; }

Plan plan_alone(const Node& node, const Environment& environment, const View& inherited, const Grant& grant,
                const Request& request, int rank, bool own_cpus) {
    const bool keeps = keeps_devices(grant);
    if (keeps && request.see == See::by_rank && request.ranks != 1 && !grant.devices.empty())
        refuse(
            "--see by-rank shows every rank the GPUs of all, and this rank has only its own; leave GPU binding to "
            "tilebind, or use --see own");
    const auto pin = pin_of(grant);
    const auto asked = without_options(
        request, [&](const RequestOption& option) { return !own_cpus && (option.effects & affects::pinning) != 0; });
    const bool divides = own_cpus && has_option(request, affects::cores | affects::narrows);
    auto placing = asked;
    placing.keep_cpus = request.keep_cpus || !divides;
    if (keeps) placing.cpu_only = request.cpu_only.contains(rank) ? Bitmap::parse("0") : Bitmap{};
    const auto granted = [&] {
        // Each rank must divide the devices alike, whatever CPUs it has.
        if (!keeps) return common_grant(with_cpus_of(node, {{{}, node.cpus()}}), environment, inherited, placing);
        std::vector own(1, grant);
        own[0].cpus = divides && pin.intersects(node.allowed_cpus) ? pin & node.allowed_cpus : pin;
        own[0].own_devices = true;
        return separate_grants(with_cpus_of(node, own), environment, inherited, own, {&placing});
    };
    auto layout = laid_out(node, inherited, granted());
    const int index = keeps ? 0 : rank;
    if (index >= count_of(layout.slots))
        refuse("local rank {} is past the {}; pass --ranks N", rank, counted(layout.slots.size(), "device"));
    if (auto& slot = layout.slots[index]; !divides) {
        const auto& usable = layout.groups[slot.group].cpus;
        slot.cpus = pin.intersects(usable) && (keeps || request.cpus || !request.reserve.empty()) ? pin & usable : pin;
        slot.kept = slot.cpus == pin;
        // CPUs that span the node are surely not this rank's alone.
        slot.sharing = !own_cpus && pin.contains(node.allowed_cpus) && 2 * pin.size() > node.cpus().size()
                           ? std::max(1, request.ranks)
                           : 1;
        const int most = request.smt ? slot.cpus.size() : core_count(node, slot.cpus);
        slot.threads = std::min(most, request.cores_per_rank.value_or(std::max(1, most / slot.sharing)));
    }
    return plan_of(node, environment, inherited, asked, std::move(layout), {index, rank});
}

}  // namespace tilebind
