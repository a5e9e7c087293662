#include "view/selector.hpp"

#include <limits>

#include "base/text.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

using Targets = std::vector<SelectorTarget>;

/// Selectors partition by affinity domain, which yields tiles and never slices.
std::vector<Device> selected_parts(const Device& root, const SelectorTarget& target) {
    std::vector<Device> parts;
    if (target.path.size() != 2 || root.leaves.size() < 2) return parts;
    for (int index = 0; index < count_of(root.sub_devices); ++index)
        if (target.path[1].value_or(index) == index) parts.push_back(root.sub_devices[index]);
    return parts;
}

/// What the selector shows in place of one root: itself, parts of it, both or nothing.
std::vector<Device> selected_from(const Device& root, int number, const Targets& targets) {
    const auto matches = [&](const SelectorTarget& target) { return target.matches(root, number); };
    if (!targets.empty() && std::ranges::all_of(targets, &SelectorTarget::discards))
        return std::ranges::any_of(targets, matches) ? std::vector<Device>{} : std::vector{root};
    std::vector<Device> shown_devices;
    bool root_shown = false;
    for (const auto& target : targets) {
        if (!matches(target)) continue;
        if (target.discards) return {};
        if (target.path.size() <= 1 && !std::exchange(root_shown, true)) shown_devices.push_back(root);
        append(shown_devices, selected_parts(root, target));
    }
    return shown_devices;
}

/// Reports the first accepting target that names something which is not there.
void check_targets(const Targets& targets, const std::vector<Device>& roots, Backend backend,
                   const Environment& environment, View& view) {
    const auto report = [&](const char* kind, const std::string& message, std::string fix) {
        view.findings.push_back(
            trap(kind, variable::selector, *environment.get(variable::selector), message, std::move(fix)));
    };
    for (const auto& target : targets) {
        if (target.discards || !target.covers(backend) || !target.counts()) continue;
        const int number = target.path[0].value_or(0);
        if (number < 0 || number >= count_of(roots)) {
            if (target.backend == "*" && number >= 0 && number < count_of(view.devices)) continue;
            return report(
                "selector_out_of_range",
                fmt::format("asks for {} device {}, but it counts from 0 over the {} that the mask left",
                            name_of(backend), number, counted(roots.size(), "device")),
                fmt::format("choose with the mask alone and set {}={}:gpu", variable::selector, name_of(backend)));
        }
        if (target.path.size() > 1 && selected_parts(roots[number], target).empty())
            return report("selector_no_such_part",
                          fmt::format("asks for {}, but {} has no such part", shown(target.text), roots[number].name),
                          "drop the dot, or set ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE, where cards have tiles as parts");
        if (target.path.size() == 1 && !all_digits(trim(target.text)))
            return report(
                "selector_cut_short", fmt::format("is misread: SYCL takes {} as {}", shown(target.text), number),
                fmt::format("set {}={}:{}", variable::selector, name_of(backend), intended_list(target.text)));
    }
}

Finding backend_dropped(const Environment& environment, Backend backend, const std::vector<int>& meant) {
    return trap(
        "selector_drops_backend", variable::selector, *environment.get(variable::selector),
        fmt::format("removes every {} device: the runtime's loader drops the whole backend for a discard term that "
                    "names one of its devices, for a space before a number, and for a type in upper case",
                    name_of(backend)),
        fmt::format("list the devices to keep, as in {}={}:{}, or set {}=0", variable::selector, name_of(backend),
                    fmt::join(meant, ","), variable::preload_filter));
}

std::vector<Device> select_roots(const Environment& environment, const Targets& targets, View& view) {
    std::vector<Device> selected;
    for (std::size_t index = 0; index < enum_names<Backend>.size(); ++index) {
        const auto backend = static_cast<Backend>(index);
        const auto roots = filtered(view.devices, [&](const Device& device) { return device.backend == backend; });
        if (roots.empty()) continue;
        check_targets(targets, roots, backend, environment, view);
        const bool loaded = backend_is_loaded(environment, backend);
        std::vector<int> meant;
        for (int number = 0; number < count_of(roots); ++number) {
            const auto devices = selected_from(roots[number], number, targets);
            if (!devices.empty()) meant.push_back(number);
            if (loaded) append(selected, devices);
        }
        if (!loaded && !meant.empty()) view.findings.push_back(backend_dropped(environment, backend, meant));
    }
    return selected;
}

}  // namespace

bool SelectorTarget::matches(const Device& root, int number) const {
    return covers(root.backend) && (type ? *type == root.type : path.front().value_or(number) == number);
}

void apply_selector(const Environment& environment, View& view) {
    const auto selector = environment.get(variable::selector);
    if (!selector) return;
    const auto before = visible_leaves(view);
    try {
        const auto targets = parse_selector(*selector);
        view.devices = select_roots(environment, targets, view);
        if (holds(targets, DeviceType::accelerator, &SelectorTarget::type))
            view.notes.push_back(fmt::format("DPC++ 2026 does not start while {} names fpga", variable::selector));
    } catch (const Finding& finding) {
        view.failure = finding;
        return;
    }
    hide_rest(view, before, visible_leaves(view), variable::selector);

    const auto lacks_tiles = [&](const Device& card) {
        return component_devices(view, card).size() != card.leaves.size();
    };
    view.delisted = filtered(view.composites, lacks_tiles);
    std::erase_if(view.composites, lacks_tiles);
}

bool selector_counts(const Environment& environment) try {
    const auto selector = environment.get(variable::selector);
    return selector && std::ranges::any_of(parse_selector(*selector), &SelectorTarget::counts);
} catch (const Finding&) {
    return false;
}

std::optional<std::string> selector_without_counts(const Environment& environment, const View& view) {
    if (!selector_counts(environment)) return std::nullopt;
    const auto targets = parse_selector(*environment.get(variable::selector));
    std::vector<std::string> terms;
    for (const auto* devices : {&view.devices, &view.stopped})
        for (const auto& device : *devices)
            if (device.backend != Backend::opencl) terms.push_back(fmt::format("{}:gpu", name_of(device.backend)));
    sort_unique(terms);
    // OpenCL devices are not predicted: keep a CPU that could be its device 0, and GPUs only if admitted wholesale.
    std::vector<std::string_view> opencl_types;
    for (const auto& [type, number] :
         {std::pair(DeviceType::cpu, 0), {DeviceType::gpu, std::numeric_limits<int>::max()}}) {
        Device device;
        device.backend = Backend::opencl;
        device.type = type;
        if (backend_is_loaded(environment, Backend::opencl) && !selected_from(device, number, targets).empty())
            opencl_types.push_back(name_of(type));
    }
    if (!opencl_types.empty()) terms.push_back(fmt::format("opencl:{}", fmt::join(opencl_types, ",")));
    return joined(terms, ";");
}

}  // namespace tilebind
