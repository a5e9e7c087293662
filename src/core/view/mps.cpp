#include "view/mps.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "view/runtimes.hpp"

namespace tilebind {

std::vector<DeviceId> cuda_view(const Node& node, const Environment& environment) {
    Environment own;
    for (const char* name : {variable::cuda_mask, variable::cuda_order})
        if (const auto value = environment.get(name)) own.set(name, std::string(*value));
    std::vector<DeviceId> devices;
    for (const auto& device : view(node, own).devices)
        if (device.id && device.backend == Backend::cuda) devices.push_back(*device.id);
    return devices;
}

std::string cuda_list(const Node& node, const std::vector<DeviceId>& devices, bool by_uuid,
                      std::vector<DeviceId> counted) {
    if (counted.empty())
        for (const int card : cuda_cards(node)) counted.push_back({card});
    by_uuid = by_uuid && std::ranges::none_of(devices, [&](DeviceId one) { return node.identity(one).uuid.empty(); });
    std::vector<std::string> entries;
    for (const auto device : devices) {
        const auto place = std::ranges::find(counted, device.card, &DeviceId::card) - counted.begin();
        entries.push_back(by_uuid ? node.identity(device).uuid : std::to_string(place));
    }
    return joined(entries, ",");
}

std::optional<std::vector<DeviceId>> offered_devices(const Node& node, const std::optional<MpsDaemon>& daemon) {
    if (!daemon || !daemon->variables || !daemon->variables->has(variable::cuda_mask)) return std::nullopt;
    return cuda_view(node, *daemon->variables);
}

Environment without_mps(const Node& node, Environment environment, const std::optional<MpsDaemon>& daemon) {
    const auto offered = offered_devices(node, daemon);
    if (!offered) return environment;
    const auto mask = environment.get(variable::cuda_mask);
    auto seen = mask ? std::vector<DeviceId>{} : *offered;
    // As without MPS, the list ends at the first entry that names nothing.
    for (const auto entry : split(mask.value_or(""), ',')) {
        const auto number = leading_number(entry, 10);
        const auto named = !number ? cuda_view(node, {{variable::cuda_mask, std::string(entry)}})
                           : *number >= 0 && *number < count_of(*offered) ? std::vector{(*offered)[*number]}
                                                                          : std::vector<DeviceId>{};
        if (named.empty() || !holds(*offered, named[0])) break;
        seen.push_back(named[0]);
    }
    return environment.with({{variable::cuda_mask, cuda_list(node, seen, true)}, {variable::cuda_order, "PCI_BUS_ID"}});
}

Explanation explain_with_mps(const Node& node, const Environment& environment, const std::optional<MpsDaemon>& daemon) {
    auto result = explain(node, without_mps(node, environment, daemon));
    // The variables are shown as the user has them.
    std::erase_if(result.variables, [&](const Effect& one) { return !environment.has(one.variable); });
    for (auto& one : result.variables) one.value = environment.get(one.variable).value_or("");
    const auto folder = environment.get(mps_pipe_variable);
    if (!daemon && folder)
        result.findings.push_back(
            trap("no_mps_daemon", mps_pipe_variable, *folder,
                 "names a folder where no MPS daemon answers, so programs silently run without MPS",
                 "unset it, or launch with `tilebind run --mps`"));
    if (!daemon) return result;
    const auto offered = offered_devices(node, daemon);
    result.variables.insert(result.variables.begin(),
                            {mps_pipe_variable, daemon->folder,
                             "has a running MPS daemon, through which programs share a GPU at the same time" +
                                 (offered ? fmt::format("; it offers only {}, and the numbers of {} count among those",
                                                        joined_names(*offered, ", "), variable::cuda_mask)
                                  : daemon->variables ? ""
                                                      : "; which GPUs it offers cannot be read")});
    return result;
}

}  // namespace tilebind
