#include "tilebind/view.hpp"

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "view/runtimes.hpp"
#include "view/selector.hpp"
#include "view/vendors.hpp"

namespace tilebind {
namespace {

void move_to_opencl(Device& device) {
    device.backend = Backend::opencl;
    device.is_component = false;
    for (auto& part : device.sub_devices) move_to_opencl(part);
}

/// Intel's OpenCL platform is the Level Zero driver again, under the same mask.
void show_opencl(OpenClDevices opencl, View& view) {
    std::vector<Device> devices;
    if (opencl.cpu) {
        auto& cpu = devices.emplace_back();
        cpu.name = "cpu0";
        cpu.backend = Backend::opencl;
        cpu.type = DeviceType::cpu;
    }
    auto place = view.devices.begin();
    for (; place != view.devices.end() && place->backend < Backend::opencl; ++place)
        if (opencl.intel_gpus) move_to_opencl(devices.emplace_back(*place));
    view.devices.insert(place, devices.begin(), devices.end());
}

void set_platform(Device& device, int platform) {
    device.platform = platform;
    for (auto& part : device.sub_devices) set_platform(part, platform);
}

/// Devices arrive with a platform that only tells those of one backend apart.
void number_devices(View& view) {
    int platform = -1;
    std::optional<std::tuple<Backend, DeviceType, int>> previous;
    for (int position = 0; position < count_of(view.devices); ++position) {
        auto& device = view.devices[position];
        const std::tuple kind(device.backend, device.type, device.platform);
        if (std::exchange(previous, kind) != kind) ++platform;
        device.position = position;
        set_platform(device, platform);
    }
    for (auto* cards : {&view.composites, &view.delisted})
        for (auto& card : *cards) {
            const auto tile = std::ranges::find_if(
                view.devices, [&](const Device& root) { return root.is_component && root.id->card == card.id->card; });
            card.platform = tile != view.devices.end() ? tile->platform : 0;
        }
}

void give_addresses(const Node& node, std::vector<Device>& devices) {
    for (auto& device : devices) {
        if (device.id) device.pci = node.card(*device.id).pci;
        give_addresses(node, device.sub_devices);
    }
}

std::string closed_by(const Card& card, Access access) {
    if (access == Access::no_driver) return "missing driver";
    if (card.obstacle == Obstacle::permissions) return "device file permissions";
    return card.obstacle == Obstacle::no_link ? "missing link in /dev/dri/by-path" : "cgroup or container";
}

void report_obstacles(const Node& node, View& view) {
    std::map<Obstacle, std::vector<DeviceId>> cards;
    for (int index = 0; index < count_of(node.cards); ++index)
        if (const auto obstacle = node.cards[index].obstacle; obstacle != Obstacle::cgroup)
            cards[obstacle].push_back({index});
    for (const auto& [obstacle, ids] : cards) {
        const auto list = joined_names(ids, ", ");
        if (obstacle == Obstacle::permissions)
            view.findings.push_back({"device_permissions",
                                     fmt::format("this user lacks permission to open the device files of {}", list),
                                     "join the files' group, which is usually render or video, and log in again"});
        if (obstacle == Obstacle::no_link)
            view.findings.push_back(
                {"device_link_missing",
                 fmt::format("Intel's driver does not see {}, for want of a link in /dev/dri/by-path", list),
                 "pass that folder into the container whole, or run `udevadm trigger`"});
        if (obstacle == Obstacle::not_made)
            view.notes.push_back(
                fmt::format("the device files of {} are not made yet; `nvidia-smi` or the first CUDA program "
                            "makes them, unless a container leaves them out",
                            list));
    }
}

void stop_intel_gpus(View& view) {
    const auto before = visible_leaves(view);
    const auto is_intels = [](const Device& device) { return device.id && device.backend <= Backend::opencl; };
    view.stopped = filtered(view.devices, is_intels);
    std::erase_if(view.devices, is_intels);
    view.composites.clear();
    view.delisted.clear();
    hide_rest(view, before, visible_leaves(view), variable::slices);
}

const Device* find_below(const std::vector<Device>& devices, DeviceId id) {
    if (const auto* own = first_where(devices, [&](const Device& device) { return device.id == id; })) return own;
    for (const auto& device : devices)
        if (const auto* found = find_below(device.sub_devices, id)) return found;
    return nullptr;
}

const Device* parent_below(const std::vector<Device>& devices, const Device& child) {
    for (const auto& device : devices) {
        for (const auto& part : device.sub_devices)
            if (part.name == child.name && part.backend == child.backend) return &device;
        if (const auto* found = parent_below(device.sub_devices, child)) return found;
    }
    return nullptr;
}

void collect_slices(const std::vector<Device>& devices, std::map<int, int>& slices) {
    for (const auto& device : devices) {
        if (device.id && device.id->slice >= 0) slices[device.id->card] = count_of(devices);
        collect_slices(device.sub_devices, slices);
    }
}

}  // namespace

View view(const Node& node, const Environment& environment, OpenClDevices opencl) {
    View result;
    for (const auto leaf : node.leaves())
        if (const auto access = node.access(leaf); access != Access::open)
            result.hidden.push_back({leaf, closed_by(node.card(leaf), access)});
    if (!node.caveat.empty()) result.notes.push_back(printable(node.caveat));
    report_obstacles(node, result);
    for (const auto& facts : vendor_facts)
        if (has_card_of(node, facts.vendor)) runtime_of(facts.vendor).show(node, environment, result);
    if (opencl.cpu || opencl.intel_gpus) show_opencl(opencl, result);
    apply_selector(environment, result);
    if (opencl.cpu_first)
        std::stable_partition(result.devices.begin(), result.devices.end(),
                              [](const Device& device) { return device.backend == Backend::opencl; });
    if (holds(result.findings, slices_stop_the_driver, &Finding::kind)) stop_intel_gpus(result);
    if (result.failure) {
        result.findings.push_back(*result.failure);
        result.devices.clear();
        result.composites.clear();
    }
    number_devices(result);
    for (auto* devices : {&result.devices, &result.composites, &result.delisted}) give_addresses(node, *devices);
    return result;
}

void require_parsed(const View& view) {
    if (view.failure) refuse("{}", view.failure->text());
}

std::string findings_in_words(const View& view) { return joined(view.findings, ". ", &Finding::text); }

std::string why_no_device(const Node& node, const View& view) {
    if (node.cards.empty() && node.has_wsl_gpus)
        return "under WSL a GPU shows only to its driver; `tilebind ls --live` asks that";
    if (node.cards.empty()) return "this node has no GPU";
    if (!view.findings.empty()) return "the environment leaves no GPU: " + findings_in_words(view);
    auto causes = transformed(view.hidden, &Hidden::by);
    sort_unique(causes);
    return fmt::format("every GPU is hidden by {}; `tilebind ls` and `tilebind explain` show how",
                       fmt::join(causes, " or "));
}

std::string why_not_shown(const View& view, DeviceId device) {
    const auto is_inside = [&](DeviceId leaf) { return device.contains(leaf); };
    if (view.hierarchy == Hierarchy::flat && std::ranges::count_if(visible_leaves(view), is_inside) > 1)
        return fmt::format(
            "{} does not show as a device, since under FLAT only its tiles do; take a tile, or set {}="
            "COMPOSITE or COMBINED before the program starts",
            device.name(), variable::hierarchy);
    return fmt::format("{} is no device of its own in this environment; `tilebind ls` shows why", device.name());
}

std::vector<Device> composite_devices(const View& view, int platform) {
    return filtered(view.composites, [&](const Device& card) { return card.platform == platform; });
}

std::vector<Device> component_devices(const View& view, const Device& device) {
    if (device.position >= 0 || !device.id) return {};
    return filtered(view.devices, [&](const Device& root) {
        return root.is_component && root.id && root.id->whole_card() == device.id;
    });
}

const Device& composite_device(const View& view, const Device& device) {
    if (device.is_component && device.id)
        for (const auto* cards : {&view.composites, &view.delisted})
            if (const auto* card = find_below(*cards, device.id->whole_card())) return *card;
    refuse("{} is no component of a composite device; only tiles under {}=COMBINED are", device.name,
           variable::hierarchy);
}

const Device* parent_device(const View& view, const Device& device) {
    return device.position >= 0 ? nullptr : parent_below(view.devices, device);
}

const Device* find_device(const View& view, DeviceId id) {
    const auto* found = find_below(view.devices, id);
    return found != nullptr ? found : find_below(view.composites, id);
}

std::vector<DeviceId> visible_leaves(const View& view) {
    auto leaves = concatenated(view.devices, &Device::leaves);
    sort_unique(leaves);
    return leaves;
}

std::vector<DeviceId> granted_leaves(const View& view) {
    auto leaves = visible_leaves(view);
    if (holds(view.devices, Backend::cuda, &Device::backend)) append(leaves, hidden_by(view, one_mig_instance));
    for (const auto& device : view.stopped) append(leaves, device.leaves);
    sort_unique(leaves);
    return leaves;
}

std::map<int, int> slices_by_card(const View& view) {
    std::map<int, int> slices;
    collect_slices(view.devices, slices);
    collect_slices(view.stopped, slices);
    return slices;
}

}  // namespace tilebind
