#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "tilebind/view.hpp"

// What the runtimes' rules share. Each has its own row in vendors.hpp.
namespace tilebind {

namespace variable {
inline constexpr const char* hierarchy = "ZE_FLAT_DEVICE_HIERARCHY";
inline constexpr const char* ze_mask = "ZE_AFFINITY_MASK";
inline constexpr const char* ze_pci_order = "ZE_ENABLE_PCI_ID_DEVICE_ORDER";
inline constexpr const char* slices = "ZEX_NUMBER_OF_CCS";
inline constexpr const char* selector = "ONEAPI_DEVICE_SELECTOR";
inline constexpr const char* preload_filter = "UR_LOADER_PRELOAD_FILTER";
inline constexpr const char* cuda_mask = "CUDA_VISIBLE_DEVICES";
inline constexpr const char* cuda_order = "CUDA_DEVICE_ORDER";
inline constexpr const char* rocr_mask = "ROCR_VISIBLE_DEVICES";
inline constexpr const char* hip_mask = "HIP_VISIBLE_DEVICES";
/// In the order in which they take effect.
inline constexpr std::array read_by_runtimes{hierarchy, ze_pci_order, ze_mask,  slices,   cuda_order,
                                             cuda_mask, rocr_mask,    hip_mask, selector, preload_filter};

inline constexpr const char* assigned_devices = "TILEBIND_DEVICE";
/// Its value in a rank that has no GPU on purpose.
inline constexpr const char* no_device = "none";
inline constexpr const char* assigned_indices = "TILEBIND_DEVICE_INDEX";
inline constexpr const char* job_devices = "TILEBIND_JOB_DEVICES";
inline constexpr const char* assigned_nic = "TILEBIND_NIC";
inline constexpr const char* assigned_nics = "TILEBIND_NICS";

inline constexpr const char* most_mappings = "MALLOC_MMAP_MAX_";
inline constexpr const char* trim_threshold = "MALLOC_TRIM_THRESHOLD_";
}  // namespace variable

inline bool is_mask(std::string_view name) { return name == variable::ze_mask || name.ends_with("_VISIBLE_DEVICES"); }

/// `Hidden::by` for devices that the process may use, only not beside the one it is shown.
inline constexpr std::string_view one_mig_instance = "CUDA's limit of one MIG instance";
/// The kind of the finding under which Intel's driver starts no device, and they are `View::stopped`.
inline constexpr const char* slices_stop_the_driver = "slices_stop_driver";

// The orders that masks count in.
std::vector<int> level_zero_cards(const Node& node, const Environment& environment);
std::vector<int> cuda_cards(const Node& node);
std::vector<DeviceId> rocm_devices(const Node& node);

/// The hierarchy that the variable names, if it is spelled as the driver wants it.
std::optional<Hierarchy> chosen_hierarchy(const Environment& environment);
/// The compute slices per tile of each Max-series card that the mask leaves, where there is more than one.
std::map<int, int> slices_by_card(const View& view);
/// Throws for a device from the view of another node.
void require_on_node(const Node& node, const Device& device);
/// Why `find_device` does not find a device of the node, and the way out.
std::string why_not_shown(const View& view, DeviceId device);
std::string findings_in_words(const View& view);
/// The leaves that a job may divide among its ranks, sorted.
std::vector<DeviceId> granted_leaves(const View& view);

Device gpu_device(DeviceId id, Backend backend, std::vector<DeviceId> leaves);
/// Records each of `all` that is not in `kept`.
void hide_rest(View& view, const std::vector<DeviceId>& all, const std::vector<DeviceId>& kept, std::string_view by);
/// A finding about the value of a variable; the message continues "NAME='value' ".
Finding trap(std::string kind, const char* name, std::string_view value, std::string_view message, std::string fix);
/// As the runtimes read a list: a separator at the very end starts no further piece.
std::vector<std::string_view> driver_split(std::string_view text, char separator);
/// The devices whose `Hidden::by` is this.
std::vector<DeviceId> hidden_by(const View& view, std::string_view by);
/// What someone who typed "1-3", "0 1", "0;1" or "[0,1]" meant: a list with commas alone.
std::string intended_list(std::string_view typed);

}  // namespace tilebind
