#include <memory>

#include "apply/in_process.hpp"
#include "base/lists.hpp"
#include "c_api/status.hpp"
#include "tilebind/tilebind.hpp"

using namespace tilebind;
using namespace tilebind::c_api;

namespace tilebind::c_api {

/// Shared by every handle that came from one view, so that they can be freed in any order.
using SharedScene = std::shared_ptr<const Scene>;

}  // namespace tilebind::c_api

struct tilebind_view {
    SharedScene scene;
};

struct tilebind_device {
    tilebind_device(SharedScene owner, Device member)
        : scene(std::move(owner)),
          device(std::move(member)),
          uuid(device_uuid(*scene, device)),
          pci(device_pci(*scene, device)) {
        for (std::size_t form = 0; form < filters.size(); ++form)
            filters[form] = filter_string(scene->view, device, form / 2 != 0, form % 2 != 0);
    }

    SharedScene scene;
    Device device;
    std::string uuid;
    std::string pci;
    std::array<std::optional<std::string>, 4> filters;
};

struct tilebind_list {
    tilebind_list(const SharedScene& scene, const std::vector<Device>& members) {
        for (const auto& device : members) devices.emplace_back(scene, device);
    }

    std::vector<tilebind_device> devices;
};

struct tilebind_info {
    struct Entry {
        std::string key;
        std::string unit;
        std::string text;
        Value value;
    };

    [[nodiscard]] const Entry* find(const char* key) const {
        return first_where(entries, [&](const Entry& entry) { return entry.key == optional_text(key); });
    }

    std::vector<Entry> entries;
};

struct tilebind_choice {
    DeviceChoice choice;
};

namespace {

tilebind_view* new_view(const char* source, bool live) {
    const auto environment = Environment::current();
    const auto node = node_for(optional_text(source), environment);
    const auto predicted = view(node, environment);
    require_parsed(predicted);
    return new tilebind_view{
        std::make_shared<Scene>(Scene{live ? live_view(node, environment) : LiveView{node, predicted}, environment})};
}

}  // namespace

tilebind_status tilebind_view_predict(const char* node, tilebind_view** view) {
    return produce(view, [&] { return new_view(node, false); });
}

tilebind_status tilebind_view_live(const char* node, tilebind_view** view) {
    return produce(view, [&] { return new_view(node, true); });
}

int tilebind_view_scaling(const tilebind_view* view) {
    if (view == nullptr) return -1;
    return view->scene->view.hierarchy == Hierarchy::composite ? TILEBIND_IMPLICIT_SCALING : TILEBIND_EXPLICIT_SCALING;
}

tilebind_status tilebind_get_devices(const tilebind_view* view, unsigned mask, tilebind_list** devices) {
    return produce(devices, [&] {
        const auto& scene = required(view, "view").scene;
        return new tilebind_list(scene, get_devices(scene->view, mask));
    });
}

tilebind_status tilebind_get_composite_devices(const tilebind_view* view, tilebind_list** devices) {
    return produce(devices, [&] {
        const auto& scene = required(view, "view").scene;
        return new tilebind_list(scene, scene->view.composites);
    });
}

tilebind_status tilebind_find_device(const tilebind_view* view, const char* name, tilebind_device** device) {
    return produce(device, [&] {
        const auto& scene = required(view, "view").scene;
        return new tilebind_device(scene, shown_device(scene->node, scene->view, required_text(name, "name")));
    });
}

int tilebind_list_size(const tilebind_list* list) { return list != nullptr ? count_of(list->devices) : -1; }
const tilebind_device* tilebind_list_at(const tilebind_list* list, int index) {
    return list != nullptr ? item_at(list->devices, index) : nullptr;
}

tilebind_status tilebind_device_copy(const tilebind_device* device, tilebind_device** copy) {
    return produce(copy, [&] { return new tilebind_device(required(device, "device")); });
}

const char* tilebind_device_name(const tilebind_device* device) {
    return device != nullptr ? device->device.name.c_str() : nullptr;
}
unsigned tilebind_device_mask(const tilebind_device* device) {
    return device != nullptr ? mask_of(device->device.backend) | mask_of(device->device.type) : 0;
}
int tilebind_device_is_component(const tilebind_device* device) {
    return device != nullptr && device->device.is_component ? 1 : 0;
}
int tilebind_device_is_composite(const tilebind_device* device) {
    return device != nullptr && device->device.is_composite ? 1 : 0;
}

int tilebind_device_position(const tilebind_device* device, unsigned mask) {
    return device != nullptr ? position_in_devices(device->scene->view, device->device, mask) : -1;
}

int64_t tilebind_device_relative_id(const tilebind_device* device) {
    return tilebind_device_position(device, tilebind_device_mask(device));
}

const char* tilebind_device_filter_string(const tilebind_device* device, int with_backend, int with_type) {
    if (device == nullptr) return nullptr;
    const auto& filter = device->filters[(with_backend != 0 ? 2 : 0) + (with_type != 0 ? 1 : 0)];
    return filter ? filter->c_str() : nullptr;
}

tilebind_status tilebind_device_components(const tilebind_device* device, tilebind_list** components) {
    return produce(components, [&] {
        const auto& card = required(device, "device");
        return new tilebind_list(card.scene, component_devices(card.scene->view, card.device));
    });
}

tilebind_status tilebind_device_sub_devices(const tilebind_device* device, tilebind_list** sub_devices) {
    return produce(sub_devices, [&] {
        const auto& parent = required(device, "device");
        return new tilebind_list(parent.scene, parent.device.sub_devices);
    });
}

tilebind_status tilebind_device_composite(const tilebind_device* device, tilebind_device** composite) {
    return produce(composite, [&] {
        const auto& tile = required(device, "device");
        if (!tile.device.is_component)
            fail(ErrorKind::not_found, "{} is no component of a composite device", tile.device.name);
        return new tilebind_device(tile.scene, composite_device(tile.scene->view, tile.device));
    });
}

tilebind_status tilebind_device_parent(const tilebind_device* device, tilebind_device** parent) {
    return produce(parent, [&] {
        const auto& part = required(device, "device");
        const auto* found = parent_device(part.scene->view, part.device);
        if (found == nullptr) fail(ErrorKind::not_found, "{} is no sub-device", part.device.name);
        return new tilebind_device(part.scene, *found);
    });
}

const char* tilebind_device_uuid(const tilebind_device* device) {
    return device != nullptr && !device->uuid.empty() ? device->uuid.c_str() : nullptr;
}
const char* tilebind_device_pci(const tilebind_device* device) {
    return device != nullptr && !device->pci.empty() ? device->pci.c_str() : nullptr;
}

tilebind_status tilebind_device_level_zero(const tilebind_device* device, void** handle) {
    return produce(handle, [&] { return level_zero_handle(required(device, "device").device); });
}

tilebind_status tilebind_device_number(const tilebind_device* device, int* sub_device, int* number) {
    return produce(number, [&] {
        const auto& asked = required(device, "device");
        const auto found = device_number(*asked.scene, asked.scene->environment, asked.device);
        if (sub_device != nullptr)
            *sub_device = found.sub_device.value_or(-1);
        else if (found.sub_device)
            refuse("{} is sub-device {} of device {}, so one number cannot name it; ask for sub_device too",
                   asked.device.name, *found.sub_device, found.device);
        return found.device;
    });
}

tilebind_status tilebind_device_intel_info(const tilebind_device* device, tilebind_info** info) {
    return produce(info, [&] {
        const auto& asked = required(device, "device");
        tilebind_info result;
        for (const auto& one : intel_device_info(asked.scene->node, asked.scene->environment, asked.device))
            result.entries.push_back(
                {std::string(one.descriptor->key), std::string(one.descriptor->unit), one.text(), one.value});
        return new tilebind_info(std::move(result));
    });
}

int tilebind_info_size(const tilebind_info* info) { return info != nullptr ? count_of(info->entries) : -1; }

const char* tilebind_info_key(const tilebind_info* info, int index) {
    const auto* entry = info != nullptr ? item_at(info->entries, index) : nullptr;
    return entry != nullptr ? entry->key.c_str() : nullptr;
}

const char* tilebind_info_text(const tilebind_info* info, const char* key) {
    const auto* entry = info != nullptr ? info->find(key) : nullptr;
    return entry != nullptr ? entry->text.c_str() : nullptr;
}

const char* tilebind_info_unit(const tilebind_info* info, const char* key) {
    const auto* entry = info != nullptr ? info->find(key) : nullptr;
    return entry != nullptr ? entry->unit.c_str() : nullptr;
}

tilebind_status tilebind_info_number(const tilebind_info* info, const char* key, int64_t* number) {
    return produce(number, [&] {
        const auto* entry = required(info, "info").find(key);
        if (entry == nullptr) fail(ErrorKind::not_found, "the device has no descriptor {}", shown(optional_text(key)));
        if (!std::holds_alternative<std::int64_t>(entry->value))
            refuse("{} is no number; use tilebind_info_text", entry->key);
        return std::get<std::int64_t>(entry->value);
    });
}

tilebind_status tilebind_choice_create(const tilebind_view* view, int scaling, tilebind_choice** choice) {
    return produce(choice, [&] {
        const auto& scene = required(view, "view").scene;
        if (scaling != TILEBIND_EXPLICIT_SCALING && scaling != TILEBIND_IMPLICIT_SCALING)
            refuse("the scaling cannot be {}; use TILEBIND_EXPLICIT_SCALING or TILEBIND_IMPLICIT_SCALING", scaling);
        return new tilebind_choice{{scene, static_cast<Scaling>(scaling)}};
    });
}

int tilebind_choice_count(const tilebind_choice* choice) {
    int count = -1;
    produce(&count, [&] { return required(choice, "choice").choice.count(); });
    return count;
}

tilebind_status tilebind_choice_set(tilebind_choice* choice, int index) {
    return perform([&] { required(choice, "choice").choice.set(index); });
}

tilebind_status tilebind_choice_set_name(tilebind_choice* choice, const char* name) {
    return perform([&] { required(choice, "choice").choice.set(required_text(name, "name")); });
}

tilebind_status tilebind_choice_get(const tilebind_choice* choice, int* index) {
    return produce(index, [&] { return required(choice, "choice").choice.get(); });
}

tilebind_status tilebind_choice_device(const tilebind_choice* choice, tilebind_device** device) {
    return produce(device, [&] {
        const auto& made = required(choice, "choice");
        return new tilebind_device(made.choice.scene(), made.choice.device());
    });
}

tilebind_status tilebind_choice_devices(const tilebind_choice* choice, tilebind_list** devices) {
    return produce(devices, [&] {
        const auto& made = required(choice, "choice");
        return new tilebind_list(made.choice.scene(), made.choice.devices());
    });
}

void tilebind_view_free(tilebind_view* view) { delete view; }
void tilebind_list_free(tilebind_list* list) { delete list; }
void tilebind_device_free(tilebind_device* device) { delete device; }
void tilebind_info_free(tilebind_info* info) { delete info; }
void tilebind_choice_free(tilebind_choice* choice) { delete choice; }
