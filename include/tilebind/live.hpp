#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tilebind/inventory.hpp"

// Everything here starts GPU drivers, which then keep the masks that this process has. So bind first, and pass this
// process's own environment. A runtime that is not installed gives an `unavailable` error.
#pragma GCC visibility push(default)
namespace tilebind {

/// From SYCL if its module loads, and from the drivers for the backends that SYCL does not show.
LiveView live_view(const Node& node, const Environment& environment);
/// From SYCL alone.
LiveView sycl_view(const Node& node, const Environment& environment);
/// From Level Zero, CUDA and HIP themselves, which ignore ONEAPI_DEVICE_SELECTOR.
LiveView driver_view(const Node& node, const Environment& environment);

/// The `ze_device_handle_t` of a root, tile or composite device of a live view. It is valid until the process ends.
void* level_zero_handle(const Device& device);

struct Platform {
    std::string name;
    std::string vendor;
    std::string version;
    Backend backend = Backend::level_zero;
};

/// Indexed by `Device::platform`.
std::vector<Platform> sycl_platforms(const Environment& environment);

using Value = std::variant<bool, std::int64_t, std::string, std::vector<std::int64_t>, std::vector<std::string>>;

/// An attribute of dpctl's SyclDevice that SYCL answers.
struct SyclAttribute {
    std::string_view name;
    std::string_view type;  ///< As Python spells it: "int", "fp_config" or "tuple[fp_config]".
};

/// All of them. Unlike the rest, this starts no driver.
std::vector<SyclAttribute> sycl_attributes();

// These take devices that came from SYCL.
/// One of `sycl_attributes`, with enumerators as their names. Empty if the device lacks it.
std::optional<Value> sycl_property(const Device& device, std::string_view name);
/// Whether kernels can be built for the device from "spirv", "opencl" or "sycl" source, as dpctl answers.
bool can_compile(const Device& device, std::string_view language);
std::vector<Device> partition_equally(const Device& device, std::int64_t compute_units);
std::vector<Device> partition_by_counts(const Device& device, const std::vector<std::int64_t>& compute_units);
/// The domain is "numa", "L1_cache" to "L4_cache", "next_partitionable" or "not_applicable".
std::vector<Device> partition_by_affinity(const Device& device, std::string_view domain);
/// For libraries that use the same SYCL runtime: the `sycl::device` behind a device, and the reverse for a sub-device.
const void* native_sycl_device(const Device& device);
Device adopt_sycl_part(const Device& parent, const void* native);
bool can_access_peer(const Device& device, const Device& peer, bool atomics = false);
void set_peer_access(const Device& device, const Device& peer, bool enabled);

/// One descriptor of sycl_ext_intel_device_info.
struct IntelDescriptor {
    std::string_view key;
    std::string_view unit;
    bool in_dpctl = false;
};

struct IntelValue {
    const IntelDescriptor* descriptor = nullptr;
    Value value;

    [[nodiscard]] std::string text() const;
};

std::vector<IntelDescriptor> intel_descriptors();
/// Those that the device supports. Level Zero and Sysman answer first, then SYCL for a device that came from it.
std::vector<IntelValue> intel_device_info(const Node& node, const Environment& environment, const Device& device);

struct DeviceInfo {
    std::string name;
    Vendor vendor = Vendor::intel;
    std::string model;
    std::string uuid;
    std::string pci;
    std::optional<std::uint64_t> memory_bytes;
    std::vector<IntelValue> intel;
    std::vector<std::string> notes;
};

/// An Intel device must be one that the environment shows.
DeviceInfo device_info(const Node& node, const Environment& environment, DeviceId device);

/// Adds the UUIDs, Xe Links and NVLinks that only the drivers know. Needs an environment without masks.
Node with_driver_facts(Node node, const Environment& environment);

}  // namespace tilebind
#pragma GCC visibility pop
