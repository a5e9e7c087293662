#include "tilebind/view.hpp"

#include "base/text.hpp"
#include "view/runtimes.hpp"
#include "view/selector.hpp"

namespace tilebind {
namespace {

void move_to_opencl(Device& device) {
    device.backend = Backend::opencl;
    device.is_component = false;
    for (auto& part : device.sub_devices) move_to_opencl(part);
}

/// Intel's OpenCL platform is the Level Zero driver again, under the same mask.
void show_opencl(OpenClDevices opencl, View& view) {
    auto gpus = opencl.intel_gpus ? view.devices : std::vector<Device>{};
    if (opencl.cpu) {
        auto& cpu = view.devices.emplace_back();
        cpu.name = "cpu0";
        cpu.backend = Backend::opencl;
        cpu.type = DeviceType::cpu;
    }
    for (auto& gpu : gpus) move_to_opencl(view.devices.emplace_back(std::move(gpu)));
}

void set_platform(Device& device, int platform) {
    device.platform = platform;
    for (auto& part : device.sub_devices) set_platform(part, platform);
}

void number_devices(View& view) {
    int platform = 0;
    for (int position = 0; position < count_of(view.devices); ++position) {
        auto& device = view.devices[position];
        const auto& previous = view.devices[std::max(position - 1, 0)];
        if (previous.backend != device.backend || previous.type != device.type) ++platform;
        device.position = position;
        set_platform(device, platform);
    }
}

const Device* find_below(const std::vector<Device>& devices, DeviceId id) {
    for (const auto& device : devices)
        if (device.id == id) return &device;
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

Backend backend_of(Vendor vendor) {
    if (vendor == Vendor::intel) return Backend::level_zero;
    return vendor == Vendor::nvidia ? Backend::cuda : Backend::hip;
}

View view(const Node& node, const Environment& environment, OpenClDevices opencl) {
    View result;
    for (const auto leaf : node.leaves())
        if (const auto access = node.access(leaf); access != Access::open)
            result.hidden.push_back({leaf, access == Access::denied ? "cgroup or container" : "missing driver"});
    show_level_zero(node, environment, result);
    show_opencl(opencl, result);
    show_cuda(node, environment, result);
    show_hip(node, environment, result);
    apply_selector(environment, result);
    if (result.failure) {
        result.findings.push_back(*result.failure);
        result.devices.clear();
        result.composites.clear();
    }
    number_devices(result);
    return result;
}

void require_parsed(const View& view) {
    if (view.failure) refuse("{}", view.failure->text());
}

std::string findings_in_words(const View& view) {
    std::string text;
    for (const auto& finding : view.findings) text += (text.empty() ? "" : ". ") + finding.text();
    return text;
}

std::string why_no_device(const Node& node, const View& view) {
    if (node.cards.empty()) return "this node has no GPU";
    if (!view.findings.empty()) return "the environment leaves no GPU: " + findings_in_words(view);
    std::vector<std::string> causes;
    causes.reserve(view.hidden.size());
    for (const auto& hidden : view.hidden) causes.push_back(hidden.by);
    sort_unique(causes);
    return fmt::format("every GPU is hidden by {}; `tilebind ls` and `tilebind explain` show how",
                       fmt::join(causes, " or "));
}

std::vector<Device> composite_devices(const View& view, int platform) {
    auto cards = view.composites;
    std::erase_if(cards, [&](const Device& card) { return card.platform != platform; });
    return cards;
}

std::vector<Device> component_devices(const View& view, const Device& device) {
    std::vector<Device> components;
    if (device.position >= 0 || !device.id) return components;
    for (const auto& root : view.devices)
        if (root.is_component && root.id && root.id->whole_card() == device.id) components.push_back(root);
    return components;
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
    std::vector<DeviceId> leaves;
    for (const auto& device : view.devices) leaves.insert(leaves.end(), device.leaves.begin(), device.leaves.end());
    sort_unique(leaves);
    return leaves;
}

std::vector<DeviceId> granted_leaves(const View& view) {
    auto leaves = visible_leaves(view);
    const auto shows_cuda = std::any_of(view.devices.begin(), view.devices.end(),
                                        [](const Device& device) { return device.backend == Backend::cuda; });
    for (const auto& hidden : view.hidden)
        if (shows_cuda && hidden.by == one_mig_instance) leaves.push_back(hidden.id);
    sort_unique(leaves);
    return leaves;
}

std::map<int, int> slices_by_card(const View& view) {
    std::map<int, int> slices;
    collect_slices(view.devices, slices);
    return slices;
}

}  // namespace tilebind
