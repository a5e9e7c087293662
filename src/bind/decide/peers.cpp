#include "decide/peers.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "options/request.hpp"

namespace tilebind {

std::string peer_entry(const Peer& peer) {
    const auto defaults = transformed(peer.defaults, &RequestOption::name);
    return fmt::format("{};{};{};{};{}{};{};{}", TILEBIND_VERSION, joined_names(peer.grant.devices),
                       peer.grant.cpus.list(), peer.grant.pinned.list(), peer.has_users_pin ? "p" : "",
                       peer.has_jobs_devices ? "j" : "", fmt::join(peer.options, " "), fmt::join(defaults, " "));
}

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

void share_options(const SourcedRequest& asked, Peer& peer) {
    // --gpus has narrowed the grant already.
    const auto shared = without_options(asked.request, [](const RequestOption& option) {
        return (option.effects & (affects::devices | affects::cores | affects::view)) == 0 || option.name == "gpus";
    });
    peer.options = option_words(shared);
    for (const auto& option : request_options())
        if (option.get != nullptr && !option.get(shared).empty() && asked.is_default(option.name))
            peer.defaults.push_back(&option);
}

}  // namespace tilebind
