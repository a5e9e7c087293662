#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tilebind/environment.hpp"
#include "tilebind/finding.hpp"
#include "tilebind/node.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

/// In the order in which SYCL lists them.
enum class Backend { level_zero, opencl, cuda, hip };
template <>
inline constexpr auto enum_names<Backend> = name_list("level_zero", "opencl", "cuda", "hip");

enum class DeviceType { gpu, cpu, accelerator, custom, automatic };
template <>
inline constexpr auto enum_names<DeviceType> = name_list("gpu", "cpu", "accelerator", "custom", "automatic");

enum class Hierarchy { flat, composite, combined };
template <>
inline constexpr auto enum_names<Hierarchy> = name_list("FLAT", "COMPOSITE", "COMBINED");

/// The backend that drives a vendor's cards.
Backend backend_of(Vendor vendor);

/// A device as one runtime shows it to one process.
struct Device {
    std::string name;            ///< "gpu0.1"; "cpu0" and the like for what is no GPU.
    std::optional<DeviceId> id;  ///< Empty for what is no GPU of the node.
    Backend backend = Backend::level_zero;
    DeviceType type = DeviceType::gpu;
    int platform = 0;
    int position = -1;             ///< Its index in View::devices; -1 for sub-devices and composite devices.
    std::vector<DeviceId> leaves;  ///< The tiles, partitions or whole card that it computes on.
    bool is_component = false;
    bool is_composite = false;
    std::vector<Device> sub_devices;
    int sycl_handle = -1;  ///< In a live view: the SYCL device behind it.
    std::string uuid;      ///< In a live view: 32 hexadecimal digits, as the runtime reports them to this process.
    std::string pci = {};  ///< That of its card, by which it is told from a device of the same name on another node.
};

struct Hidden {
    DeviceId id;
    std::string by;  ///< A variable's name, or a cause such as "cgroup or container" or "missing driver".
};

/// What a process is shown. Positions and ordinals mean something only with the view that issued them.
struct View {
    std::vector<Device> devices;     ///< The root devices, in the runtime's order.
    std::vector<Device> composites;  ///< The listed composite devices, by first tile.
    std::vector<Device> delisted;    ///< Composite devices that the selector has left only some tiles of.
    std::vector<Hidden> hidden;
    std::optional<Hierarchy> hierarchy;  ///< Empty without Intel GPUs.
    std::vector<Finding> findings;
    std::optional<Finding> failure;  ///< Set when the runtime would throw or die rather than list devices.
    bool order_known = true;         ///< False when the runtime's order cannot be predicted; the bus order stands in.
    bool devices_known = true;       ///< False when a variable also counts in that order.
    std::vector<std::string> notes;
    bool hierarchy_known =
        true;  ///< False where the default depends on which card the driver opens first; FLAT stands in.
    /// Entries of CUDA's mask that name MIG instances by UUIDs that the node does not record. The mask is valid, and
    /// `devices` holds the candidates.
    std::vector<std::string> unresolved = {};
    /// The roots that there would be but for a ZEX_NUMBER_OF_CCS under which the driver starts none. A plan mends that.
    std::vector<Device> stopped = {};
};

/// OpenCL devices depend on installed software, which a node does not record, so the caller says which exist.
struct OpenClDevices {
    bool cpu = false;
    bool intel_gpus = false;
    bool cpu_first = false;  ///< As from DPC++ 2026, which lists the CPU device before every GPU.
};

/// Predicts what Level Zero, CUDA and HIP show a process through SYCL.
View view(const Node& node, const Environment& environment, OpenClDevices opencl = {});

/// Throws the view's failure, if it has one.
void require_parsed(const View& view);
/// Why the view holds no GPU, and the fix.
std::string why_no_device(const Node& node, const View& view);

/// The listed composite devices of one platform.
std::vector<Device> composite_devices(const View& view, int platform);
/// The tiles of a composite device; empty for any other device.
std::vector<Device> component_devices(const View& view, const Device& device);
/// The card of a component, listed or not. Throws for a device that is no component.
const Device& composite_device(const View& view, const Device& device);
/// The device that `device` is a sub-device of, or null.
const Device* parent_device(const View& view, const Device& device);
/// The root, sub-device or composite device that is `id`, or null. Roots come first.
const Device* find_device(const View& view, DeviceId id);
/// The leaves that the view's GPUs cover, sorted.
std::vector<DeviceId> visible_leaves(const View& view);

}  // namespace tilebind
#pragma GCC visibility pop
