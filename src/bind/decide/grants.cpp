#include "decide/grants.hpp"

#include <map>
#include <set>

#include "base/text.hpp"
#include "decide/job.hpp"
#include "decide/method.hpp"
#include "decide/peers.hpp"
#include "node/device_names.hpp"
#include "options/request.hpp"
#include "plan/cpus.hpp"
#include "plan/grant.hpp"
#include "plan/one_rank.hpp"
#include "plan/stages.hpp"
#include "tilebind/names.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// The node's notes go to its first rank, apart from those that another is to print.
Planned take_share(Plan plan, int index, bool is_first, std::vector<std::string> notes) {
    for (auto& note : plan.notes) {
        const auto is_theirs = [&](const Share& share) { return holds(share.notes, note); };
        if (!holds(notes, note) && std::ranges::none_of(plan.ranks, is_theirs)) notes.push_back(std::move(note));
    }
    if (!is_first) notes.clear();
    auto& share = plan.ranks[index];
    append(notes, share.notes);
    auto used = concatenated(plan.ranks, &Share::devices);
    return {.share = std::move(share), .notes = std::move(notes), .used = std::move(used)};
}

CommonPins common_pins(const RankState& state) {
    if (!state.node.is_this_machine) return {};
    const auto& own = state.launch().pinned;
    if (has_only_pinned_cpus(state.launch())) return {own, core_count(state.node, state.node.allowed_cpus)};
    return {own, std::max(1, state.asked.request.ranks) * core_count(state.node, own)};
}

Planned plan_common(const RankState& state, const Request& request) {
    const auto& rank = state.job.rank;
    auto plan = plan_in_common(state.node, state.environment, state.inherited, request,
                               state.program.rule.value_or(GpuRule{}), common_pins(state), rank.local);
    if (rank.local >= count_of(plan.ranks))
        refuse("local rank {} is past the {}, and {} does not tell how many ranks this node has; pass --ranks N",
               rank.local, counted(plan.ranks.size(), "device"), rank.launcher);
    if (request.ranks == rank_per_device)
        plan.notes.push_back(
            fmt::format("{} does not tell how many ranks this node has, so the plan is for {}, one a device; "
                        "pass --ranks N to give fewer ranks more cores",
                        rank.launcher, plan.ranks.size()));
    return take_share(std::move(plan), rank.local, rank.local == 0, {});
}

/// `--gpus` lists the job's devices, of which one rank among several may have been given only some.
std::vector<DeviceId> own_leaves(const RankState& state, Request request, Notes& notes) {
    const auto& [node, environment, inherited] = std::tie(state.node, state.environment, state.inherited);
    if (request.gpus && request.ranks != 1) {
        const auto granted = granted_leaves(inherited);
        auto listed = resolve_list(node, inherited, *request.gpus);
        std::erase_if(listed, [&](DeviceId device) {
            return std::ranges::none_of(granted,
                                        [&](DeviceId leaf) { return device.contains(leaf) || leaf.contains(device); });
        });
        if (!listed.empty()) request.gpus = joined_names(listed);
    }
    return leaves_in_play(node, environment, inherited, request, notes);
}

/// Refuses if the job has GPUs and the variables hide them all.
void require_some_gpu(const RankState& state, const Request& request) {
    Notes ignored;
    leaves_in_play(state.node, state.environment, state.inherited, request, ignored);
}

/// In doubt a rank keeps a mask that may be its own, unless it was told to take only some of it.
bool keeps_mask(const RankState& state, const Request& request) {
    const bool takes_some =
        (request.gpus_per_rank && state.asked.is_typed("gpus-per-rank")) || request.per == Per::slice;
    return request.grant == GrantScope::rank || request.keep_gpus || (!has_jobs_devices(state) && !takes_some);
}

Planned plan_without_peers(const RankState& state, Request request, bool keeps) {
    Notes notes;
    auto grant = own_grant(state, request, notes);
    const int rank = state.job.rank.local;
    const bool is_own = request.grant == GrantScope::rank;
    if (grant.devices.empty() && !keeps && !request.cpu_only.contains(rank)) require_some_gpu(state, request);
    grant.own_devices = grant.own_devices || keeps;
    grant.cpus = grant.pinned;
    if (grant.own_devices && !is_own)
        request = without_options(request, [&](const RequestOption& option) {
            return (option.effects & affects::devices) != 0 && state.asked.is_default(option.name);
        });
    return take_share(plan_alone(state.node, state.environment, state.inherited, grant, request, rank, is_own), 0,
                      rank == 0, std::move(notes));
}

std::string far_pins_note(const RankState& state, const std::vector<Grant>& grants) {
    const auto flag = state.launch().launcher->pins.flag;
    const bool is_flags = !flag.empty() && state.launch().launcher->pins.list_signs[0].shows_in(state.environment);
    return fmt::format(
        "the launch pins its ranks to CPUs {}, and too few of those are near their GPUs; drop {} to let tilebind "
        "choose the cores",
        union_of(grants, &Grant::pinned).list(), is_flags ? flag : "the pinning");
}

using Peers = std::vector<std::optional<Peer>>;

/// Ranks that the user pinned divide the union of their pins. Beside ranks that stayed away, each keeps to its own.
std::vector<Grant> grants_of(const Peers& peers) {
    const bool is_complete = std::ranges::all_of(peers, std::mem_fn(&Peers::value_type::has_value));
    CpuSet users_pins;
    for (const auto& peer : peers)
        if (peer && peer->has_users_pin) users_pins |= peer->grant.pinned;
    std::vector<Grant> grants;
    for (const auto& peer : peers) {
        auto& grant = grants.emplace_back(peer ? peer->grant : Grant{{}, {}});
        const auto& bound = is_complete ? users_pins : grant.pinned;
        if (peer && (peer->has_users_pin || !is_complete))
            grant.cpus = grant.cpus.intersects(bound) ? grant.cpus & bound : grant.pinned;
    }
    const auto job = union_of(grants, &Grant::cpus);
    for (auto& grant : grants)
        if (grant.cpus.empty()) grant.cpus = job;
    return grants;
}

/// Plans the ranks that came, each with its own request. The others get no GPU, and stay where they are.
Planned plan_with_peers(const RankState& state, const Request& request, const Peers& peers, const OptionSet& dropped) {
    const int rank = state.job.rank.local;
    const auto grants = grants_of(peers);
    Notes notes;
    own_grant(state, request, notes);
    if (std::ranges::all_of(grants, [](const Grant& one) { return one.devices.empty(); }) &&
        request.cpu_only.size() < request.ranks)
        require_some_gpu(state, request);
    std::map<std::vector<std::string>, Request> distinct;
    const auto request_for = [&](const std::optional<Peer>& peer) -> const Request& {
        if (!peer) return distinct.try_emplace({"absent"}, request_of({"keep-cpus=true"})).first->second;
        const auto is_dropped = [&](const RequestOption& option) {
            return holds(dropped, &option) && holds(peer->defaults, &option);
        };
        const auto theirs = without_options(request_of(peer->options), is_dropped);
        if (peer->has_users_pin && holds(peer->defaults, request_option("reserve")) &&
            state.node.whole_cores(theirs.reserve).contains(peer->grant.pinned))
            refuse("a rank is pinned to CPUs {} alone", peer->grant.pinned.list());
        return distinct.try_emplace(option_words(theirs), &peer == &peers[rank] ? request : theirs).first->second;
    };
    request_for(peers[rank]);
    const auto requests = transformed(peers, [&](const auto& peer) { return &request_for(peer); });
    auto plan = plan_from_grants(state.node, state.environment, state.inherited, grants, requests, rank);
    if (keeps_to_pins(state))
        std::ranges::replace(plan.notes, std::string(far_cores_note), far_pins_note(state, grants));
    const bool is_first = std::none_of(peers.begin(), peers.begin() + rank, std::mem_fn(&Peers::value_type::has_value));
    return take_share(std::move(plan), rank, is_first, std::move(notes));
}

/// Whether the launch has programs that tilebind does not start, so that the ranks that came can divide the job's GPUs.
bool can_plan_without_the_rest(const RankState& state, const Peers& peers) {
    std::set<std::pair<std::vector<std::string>, std::vector<DeviceId>>> kinds;
    for (const auto& peer : peers) {
        if (peer && !peer->has_jobs_devices) return false;
        if (peer) kinds.emplace(peer->options, peer->grant.devices);
    }
    return !kinds.empty() && (kinds.size() > 1 || shows_several_programs(state));
}

Peer only_rank(const RankState& state, const Request& request) {
    Notes ignored;
    auto grant = own_grant(state, request, ignored);
    grant.cpus = state.node.allowed_cpus;
    grant.own_devices = grant.own_devices || !has_jobs_devices(state) || grant.devices.size() == 1;
    return {grant};
}

/// The plan, and what it assumes.
std::pair<Planned, const char*> plan_in_doubt(const RankState& state, const Request& request, const Peers& peers,
                                              const OptionSet& dropped) {
    if (can_plan_without_the_rest(state, peers)) {
        const auto* assumed = "those that came divide the GPUs, and each stays within its CPUs";
        if (peers[state.job.rank.local]) return {plan_with_peers(state, request, peers, dropped), assumed};
        return {plan_without_peers(state, request, true), assumed};
    }
    if (has_jobs_grant(state)) return {plan_common(state, request), "each rank plans as if all had its options"};
    const bool keeps = keeps_mask(state, request);
    auto planned = plan_without_peers(state, request, keeps);
    return {std::move(planned), keeps ? "each rank keeps its GPUs and CPUs"
                                      : "each rank keeps its CPUs, and its GPUs are divided as the whole job's"};
}

}  // namespace

Grant own_grant(const RankState& state, const Request& request, std::vector<std::string>& notes) {
    const auto& node = state.node;
    const auto& launch = state.launch();
    // Beside ranks that have GPUs, one whose mask hides them all is no error.
    const bool hides_all =
        !state.inherited.failure && granted_leaves(state.inherited).empty() && !node.working_leaves().empty();
    Grant grant{{}, node.allowed_cpus, node.is_this_machine ? launch.pinned : node.allowed_cpus};
    if (!hides_all && state.environment.get(variable::assigned_devices) != variable::no_device)
        grant.devices = own_leaves(state, request, notes);
    if (request.keep_gpus && !grant.devices.empty())
        grant.devices =
            chosen_leaves(state.inherited, request, state.program.rule.value_or(GpuRule{}), state.job.rank.local);
    if (keeps_to_pins(state)) {
        // A rank that is pinned to reserved cores alone has nowhere else to go.
        grant.cpus =
            (state.node_cpus & launch.cgroup) | (state.node_cpus.intersects(launch.pinned) ? CpuSet{} : launch.pinned);
    }
    // What a launcher hands to a node's only rank is that rank's, although it then gives no sign of how it was asked.
    grant.own_devices = launch.launcher != nullptr && request.grant != GrantScope::job &&
                        (launch.launcher->gpus.are_own.shows_in(state.environment) ||
                         (request.ranks == 1 && state.environment.has(launch.launcher->gpus.job_count)));
    return grant;
}

std::optional<std::string> grant_entry(const RankState& state) {
    if (method_for(state) != Method::compared || state.asked.request.ranks == 1) return std::nullopt;
    Notes ignored;
    Peer own{{}, keeps_to_pins(state), has_jobs_devices(state)};
    fit_defaults(state.asked, ignored,
                 [&](const Request& tried, const OptionSet&) { own.grant = own_grant(state, tried, ignored); });
    share_options(state.asked, own);
    return peer_entry(own);
}

Planned plan_share(const RankState& state, const Gathered& gathered, Notes& dropped_defaults) {
    const auto method = method_for(state);
    Peers peers;
    OptionSet others_defaults;
    auto cause = method == Method::compared ? gathered.failure : "";
    for (const auto& entry : method == Method::compared ? gathered.entries : Notes{}) {
        const auto& peer = peers.emplace_back(parse_peer(state.node, entry));
        if (peer) append(others_defaults, peer->defaults);
        if (!peer && cause.empty())
            cause = fmt::format("local rank {} has failed, or knows another node", peers.size() - 1);
    }
    Planned planned;
    const char* assumed = nullptr;
    const auto attempt = [&](const Request& request, const OptionSet& dropped) {
        if (method == Method::common)
            planned = plan_common(state, request);
        else if (method == Method::alone)
            planned = plan_without_peers(state, request, keeps_mask(state, request));
        else if (request.ranks == 1)
            planned = plan_with_peers(state, request, {only_rank(state, request)}, {});
        else if (cause.empty())
            planned = plan_with_peers(state, request, peers, dropped);
        else
            std::tie(planned, assumed) = plan_in_doubt(state, request, peers, dropped);
    };
    auto request = fit_defaults(state.asked, dropped_defaults, attempt, others_defaults);
    planned.request = std::move(request);
    // With one GPU there is no other to hide.
    if (state.observation.is_torch_script && state.inherited.devices.size() == 1)
        std::erase_if(dropped_defaults, [](const std::string& note) { return note.starts_with("the default --see"); });
    if (planned.request.mps && planned.request.ranks != 1 && (assumed != nullptr || method == Method::alone))
        fail(ErrorKind::failed,
             "--mps needs the ranks of a node to meet, and they cannot, since {}; mend that, or drop --mps",
             cause.empty() ? "each was told to keep to its own grant" : cause);
    if (assumed == nullptr) return planned;
    const auto note = fmt::format(
        "on {} the ranks cannot compare what they were given, since {}, so {}; --grant job or --grant rank settles it",
        printable(state.observation.host), cause, assumed);
    if (planned.request.strict) fail(ErrorKind::failed, "--strict forbids a guess: {}", note);
    if (gathered.failure.empty() ? state.job.rank.local == 0 : gathered.reports_failure) planned.notes.push_back(note);
    return planned;
}

}  // namespace tilebind
