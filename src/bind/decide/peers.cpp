#include "decide/peers.hpp"

#include <set>

#include "base/text.hpp"
#include "decide/own_grant.hpp"
#include "node/device_names.hpp"

namespace tilebind {
namespace {

std::string peer_entry(const Peer& peer) {
    const auto defaults = transformed(peer.defaults, &RequestOption::name);
    return fmt::format("{};{};{};{};{}{};{};{}", TILEBIND_VERSION, joined_names(peer.grant.devices),
                       peer.grant.cpus.list(), peer.grant.pinned.list(), peer.has_users_pin ? "p" : "",
                       peer.has_jobs_devices ? "j" : "", fmt::join(peer.options, " "), fmt::join(defaults, " "));
}

/// Empty for the entry of a rank that has failed, or that knows another node or release.
std::optional<Peer> parse_peer(const Node& node, std::string_view entry) {
    const auto fields = split(entry, ';');
    const auto devices =
        fields.size() == 7 && fields[0] == TILEBIND_VERSION ? parse_device_names(node, fields[1]) : std::nullopt;
    if (!devices) return std::nullopt;
    const auto words = split_nonempty(fields[5], ' ');
    Peer peer{{*devices, CpuSet::parse(fields[2]), CpuSet::parse(fields[3])},
              holds(fields[4], 'p'),
              holds(fields[4], 'j'),
              {words.begin(), words.end()}};
    for (const auto name : split_nonempty(fields[6], ' '))
        if (const auto* option = request_option(name)) peer.defaults.push_back(option);
    return peer;
}

/// Those that bear on other ranks' shares. `--gpus` has narrowed the grant already.
Request shared_options(const Request& request) {
    return without_options(request, [](const RequestOption& option) {
        return (option.effects & (affects::devices | affects::cores | affects::view)) == 0 || option.name == "gpus";
    });
}

/// Whether the launch has programs that tilebind does not start, so that the ranks that came can divide the job's GPUs.
bool can_plan_without_the_rest(const Situation& situation, const Peers& peers) {
    std::set<std::pair<std::vector<std::string>, std::vector<DeviceId>>> kinds;
    for (const auto& peer : peers) {
        if (!peer) continue;
        if (!peer->has_jobs_devices) return false;
        kinds.emplace(peer->options, peer->grant.devices);
    }
    return kinds.size() > 1 || (kinds.size() == 1 && shows_several_programs(situation));
}

}  // namespace

std::optional<std::string> entry_for_peers(const Situation& situation, const Options& options) {
    if (situation.is_bound || situation.ranks == 1 || method_for(situation, options) != Method::compared)
        return std::nullopt;
    const auto grant_under = [&](const Options& tried) {
        Notes ignored;
        return own_grant(situation, tried.request, ignored);
    };
    const auto shared = shared_options(options.request);
    Peer own{.grant = grant_under(without_unmet_defaults(options, grant_under)),
             .has_users_pin = keeps_to_pins(situation),
             .has_jobs_devices = has_jobs_devices(situation),
             .options = option_words(shared)};
    for (const auto& option : request_options())
        if (option.get != nullptr && !option.get(shared).empty() && options.is_default(option.name))
            own.defaults.push_back(&option);
    return peer_entry(own);
}

Others others_of(const Situation& situation, const Options& options, const Gathered& gathered) {
    Others others{method_for(situation, options)};
    if (others.method != Method::compared || situation.ranks == 1) return others;
    others.doubt = gathered.failure;
    for (const auto& entry : gathered.entries) {
        const auto peer = parse_peer(situation.node, entry);
        if (peer)
            append(others.defaults, peer->defaults);
        else if (others.doubt.empty())
            others.doubt = fmt::format("local rank {} has failed, or knows another node", others.peers.size());
        others.peers.push_back(peer);
    }
    if (others.doubt.empty()) return others;
    others.are_unwrapped = can_plan_without_the_rest(situation, others.peers);
    // Ranks that each guessed the others' pins could disagree on whether the job stays at home.
    const bool can_infer = has_jobs_grant(situation) && !may_stay_at_home(situation);
    if (others.are_unwrapped)
        others.method = others.peers[situation.local] ? Method::compared : Method::alone;
    else
        others.method = can_infer ? Method::common : Method::alone;
    return others;
}

}  // namespace tilebind
