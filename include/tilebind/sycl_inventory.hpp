#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <sycl/sycl.hpp>
#include <vector>

#include "tilebind/inventory.hpp"

// Compiled into the program, so that SYCL objects never cross the library's boundary.
#pragma GCC visibility push(default)
namespace tilebind::detail {

/// Describes SYCL devices, and keeps each under the handle that its description carries.
class SyclInventory {
  public:
    SyclInventory() : listed_(sycl::ext::oneapi::experimental::get_composite_devices()) {
        for (const auto& platform : sycl::platform::get_platforms()) {
            if (!backend_of(platform.get_backend())) continue;
            platforms_.push_back(platform);
            for (const auto& device : platform.get_devices()) roots_.push_back(describe_with_parts(device));
        }
    }

    [[nodiscard]] const std::vector<RuntimeDevice>& roots() const { return roots_; }
    [[nodiscard]] const std::vector<sycl::platform>& platforms() const { return platforms_; }
    [[nodiscard]] const sycl::device& device(int handle) const { return devices_.at(handle); }

    [[nodiscard]] std::optional<int> handle_of(const sycl::device& device) const {
        const auto found = std::find(devices_.begin(), devices_.end(), device);
        return found == devices_.end() ? std::nullopt : std::optional(static_cast<int>(found - devices_.begin()));
    }

    int keep(const sycl::device& device) {
        if (const auto handle = handle_of(device)) return *handle;
        devices_.push_back(device);
        return static_cast<int>(devices_.size()) - 1;
    }

    static std::optional<Backend> backend_of(sycl::backend backend) {
        switch (backend) {
            case sycl::backend::ext_oneapi_level_zero: return Backend::level_zero;
            case sycl::backend::opencl: return Backend::opencl;
            case sycl::backend::ext_oneapi_cuda: return Backend::cuda;
            case sycl::backend::ext_oneapi_hip: return Backend::hip;
            default: return std::nullopt;
        }
    }

  private:
    using Partition = sycl::info::partition_property;

    RuntimeDevice describe(const sycl::device& device) {
        RuntimeDevice described;
        described.backend = backend_of(device.get_backend()).value_or(Backend::opencl);
        described.type = device.is_gpu()           ? DeviceType::gpu
                         : device.is_cpu()         ? DeviceType::cpu
                         : device.is_accelerator() ? DeviceType::accelerator
                                                   : DeviceType::custom;
        described.platform = static_cast<int>(platforms_.size()) - 1;
        described.sycl_handle = keep(device);
        if (!device.is_gpu()) return described;
        if (device.has(sycl::aspect::ext_intel_device_info_uuid))
            for (const unsigned char byte : device.get_info<sycl::ext::intel::info::device::uuid>())
                for (const int digit : {byte / 16, byte % 16}) described.uuid += "0123456789abcdef"[digit];
        if (device.has(sycl::aspect::ext_intel_pci_address))
            described.pci = device.get_info<sycl::ext::intel::info::device::pci_address>();
        return described;
    }

    RuntimeDevice describe_with_parts(const sycl::device& device) {
        auto described = describe(device);
        if (!device.is_gpu()) return described;
        const auto ways = device.get_info<sycl::info::device::partition_properties>();
        const auto splits = [&](Partition way) { return std::find(ways.begin(), ways.end(), way) != ways.end(); };
        if (splits(Partition::ext_intel_partition_by_cslice)) {
            for (const auto& slice : device.create_sub_devices<Partition::ext_intel_partition_by_cslice>())
                described.sub_devices.emplace_back(describe(slice)).is_slice = true;
        } else if (splits(Partition::partition_by_affinity_domain)) {
            for (const auto& tile : device.create_sub_devices<Partition::partition_by_affinity_domain>(
                     sycl::info::partition_affinity_domain::next_partitionable))
                described.sub_devices.push_back(describe_with_parts(tile));
        }
        if (device.has(sycl::aspect::ext_oneapi_is_component)) {
            const auto card = device.get_info<sycl::ext::oneapi::experimental::info::device::composite_device>();
            auto& composite = described.composite.emplace_back(describe(card));
            composite.is_composite = card.has(sycl::aspect::ext_oneapi_is_composite);
            composite.is_listed = std::find(listed_.begin(), listed_.end(), card) != listed_.end();
        }
        return described;
    }

    std::vector<sycl::device> listed_;
    std::vector<sycl::platform> platforms_;
    std::deque<sycl::device> devices_;  // Their addresses are handed out.
    std::vector<RuntimeDevice> roots_;
};

}  // namespace tilebind::detail
#pragma GCC visibility pop
