#include "decide/rank_placement.hpp"

#include <map>

#include "base/text.hpp"
#include "decide/job.hpp"
#include "decide/own_grant.hpp"
#include "place/cores.hpp"
#include "place/groups.hpp"

namespace tilebind {
namespace {

CommonPins common_pins(const Situation& situation) {
    if (!situation.node.is_this_machine) return {};
    const auto& own = situation.launch().pinned;
    if (has_only_pinned_cpus(situation.launch())) return {own, core_count(situation.node, situation.node.allowed_cpus)};
    return {own, std::max(1, situation.ranks) * core_count(situation.node, own)};
}

RankPlacement place_among_equals(const Situation& situation, const Request& request) {
    RankPlacement own{place_in_common(situation.node, situation.environment, situation.inherited, request,
                                      situation.program.rule.value_or(GpuRule{}), common_pins(situation))};
    own.slot = situation.local;
    own.is_first = situation.local == 0;
    const auto slots = own.placement.layout.slots.size();
    if (own.slot >= static_cast<int>(slots))
        refuse("local rank {} is past the {}, and {} does not tell how many ranks this node has; pass --ranks N",
               own.slot, counted(slots, "device"), situation.rank.launcher);
    if (request.ranks == rank_per_device)
        own.last_notes.push_back(
            fmt::format("{} does not tell how many ranks this node has, so the plan is for {}, one a device; "
                        "pass --ranks N to give fewer ranks more cores",
                        situation.rank.launcher, slots));
    return own;
}

/// Refuses if the job has GPUs and the variables hide them all.
void require_some_gpu(const Situation& situation, const Request& request) {
    Notes ignored;
    leaves_in_play(situation.node, situation.environment, situation.inherited, request, ignored);
}

/// A rank without news of the others keeps a mask that may be its own, unless it was told to take only some of it.
bool keeps_mask(const Situation& situation, const Options& options, const Others& others) {
    const auto& request = options.request;
    if (others.are_unwrapped || request.grant == GrantScope::rank || request.keep_gpus) return true;
    const bool takes_some = (request.gpus_per_rank && options.is_typed("gpus-per-rank")) || request.per == Per::slice;
    return !has_jobs_devices(situation) && !takes_some;
}

RankPlacement place_without_others(const Situation& situation, Options options, const Others& others) {
    Notes notes;
    auto grant = own_grant(situation, options.request, notes);
    grant.cpus = grant.pinned;
    if (keeps_mask(situation, options, others))
        grant.own_devices = true;
    else if (grant.devices.empty() && !options.request.cpu_only.contains(situation.local))
        require_some_gpu(situation, options.request);
    const bool is_declared_own = options.request.grant == GrantScope::rank;
    // No default takes a device from a rank that may have been given it on purpose.
    if (grant.own_devices && !is_declared_own)
        options.drop_defaults([](const RequestOption& option) { return (option.effects & affects::devices) != 0; });
    return {.placement = place_alone(situation.node, situation.environment, situation.inherited, grant, options.request,
                                     situation.local, is_declared_own),
            .slot = keeps_devices(grant) ? 0 : situation.local,
            .knows_others = false,
            .is_first = situation.local == 0,
            .first_notes = std::move(notes)};
}

std::string far_pins_note(const Situation& situation, const std::vector<Grant>& grants) {
    const auto& signs = situation.launch().launcher->pins;
    const bool is_by_flag = !signs.flag.empty() && signs.list_signs[0].shows_in(situation.environment);
    return fmt::format(
        "the launch pins its ranks to CPUs {}, and too few of those are near their GPUs; drop {} to let tilebind "
        "choose the cores",
        union_of(grants, &Grant::pinned).list(), is_by_flag ? signs.flag : "the pinning");
}

bool has_come(const std::optional<Peer>& peer) { return peer.has_value(); }

/// Ranks that the user pinned divide the union of their pins. Beside ranks that stayed away, each keeps to its own.
/// Those get no GPU.
std::vector<Grant> grants_of(const Peers& peers) {
    const bool is_complete = std::ranges::all_of(peers, has_come);
    CpuSet users_pins;
    for (const auto& peer : peers)
        if (peer && peer->has_users_pin) users_pins |= peer->grant.pinned;
    auto grants = transformed(peers, [&](const std::optional<Peer>& peer) {
        if (!peer) return Grant{{}, {}};
        auto grant = peer->grant;
        if (is_complete && !peer->has_users_pin) return grant;
        const auto within_pins = grant.cpus & (is_complete ? users_pins : grant.pinned);
        grant.cpus = within_pins.empty() ? grant.pinned : within_pins;
        return grant;
    });
    const auto job = union_of(grants, &Grant::cpus);
    for (auto& grant : grants)
        if (grant.cpus.empty()) grant.cpus = job;
    return grants;
}

/// Without those of its defaults that the ranks have dropped. Refuses a default that would leave it no core.
Request request_of_peer(const Node& node, const Options& own, const Peer& peer) {
    auto request = without_options(request_of(peer.options), [&](const RequestOption& option) {
        return own.has_dropped(option) && holds(peer.defaults, &option);
    });
    const bool reserves_by_default = holds(peer.defaults, request_option("reserve"));
    if (peer.has_users_pin && reserves_by_default && node.whole_cores(request.reserve).contains(peer.grant.pinned))
        refuse("a rank is pinned to CPUs {} alone", peer.grant.pinned.list());
    return request;
}

/// Ranks that ask alike share one request, which is how the planner knows them. For those that ask as this rank does,
/// it is this rank's whole request. Ranks that stayed away keep their CPUs.
Requests requests_of(const Situation& situation, const Options& options, const Peers& peers) {
    auto for_absent = std::make_shared<const Request>(Request{.keep_cpus = true});
    const auto own_words = option_words(request_of_peer(situation.node, options, peers[situation.local].value()));
    std::map<std::vector<std::string>, std::shared_ptr<const Request>> by_words;
    by_words[own_words] = std::make_shared<Request>(options.request);
    return transformed(peers, [&](const std::optional<Peer>& peer) {
        if (!peer) return for_absent;
        const auto theirs = request_of_peer(situation.node, options, *peer);
        auto& shared = by_words[option_words(theirs)];
        if (!shared) shared = std::make_shared<Request>(theirs);
        return shared;
    });
}

/// A node's only rank meets nobody, but its share is still measured against its pin.
Peer as_only_rank(const Situation& situation, Grant grant) {
    grant.cpus = situation.node.allowed_cpus;
    grant.own_devices = grant.own_devices || !has_jobs_devices(situation) || grant.devices.size() == 1;
    return {grant};
}

RankPlacement place_among_peers(const Situation& situation, const Options& options, const Others& others) {
    const auto& request = options.request;
    Notes notes;
    const auto grant = own_grant(situation, request, notes);
    const auto peers = situation.ranks == 1 ? Peers{as_only_rank(situation, grant)} : others.peers;
    const auto grants = grants_of(peers);
    const bool has_no_gpu = std::ranges::all_of(grants, [](const Grant& one) { return one.devices.empty(); });
    if (has_no_gpu && request.cpu_only.size() < request.ranks) require_some_gpu(situation, request);
    return {.placement = place_by_grants(situation.node, situation.environment, situation.inherited, grants,
                                         requests_of(situation, options, peers), situation.local),
            .slot = situation.local,
            .is_first = std::none_of(peers.begin(), peers.begin() + situation.local, has_come),
            .first_notes = std::move(notes),
            .far_cores_note = keeps_to_pins(situation) ? far_pins_note(situation, grants) : ""};
}

}  // namespace

RankPlacement place_rank(const Situation& situation, const Options& options, const Others& others) {
    if (others.method == Method::common) return place_among_equals(situation, options.request);
    if (others.method == Method::compared) return place_among_peers(situation, options, others);
    return place_without_others(situation, options, others);
}

std::string_view assumption_in_doubt(const Situation& situation, const Options& options, const Others& others) {
    if (others.are_unwrapped) return "those that came divide the GPUs, and each stays within its CPUs";
    if (others.method == Method::common) return "each rank plans as if all had its options";
    if (keeps_mask(situation, options, others)) return "each rank keeps its GPUs and CPUs";
    return "each rank keeps its CPUs, and its GPUs are divided as the whole job's";
}

}  // namespace tilebind
