#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "node/vendors.hpp"
#include "tilebind/view.hpp"

namespace tilebind {

/// What `explain` describes.
struct ExplainedView {
    const Node& node;
    const Environment& environment;
    const View& view;

    /// "hides gpu1; the program is left with gpu0".
    [[nodiscard]] std::string hides(std::string_view variable) const;
};

/// When a mask names devices by UUID. MIG instances have no other name.
enum class Uuids { never, where_needed, always };

/// How a job's masks are to be written.
struct MaskStyle {
    const Node& node;
    const Environment& environment;
    Hierarchy hierarchy;
    std::map<int, int> inherited_slices;
    int slices = 0;  ///< Of every Max-series tile, in place of the inherited ones.
    Uuids uuids = Uuids::always;
    bool every_layer = false;  ///< Also the masks that count within the first, inherited or not.
    bool serves_ray = false;   ///< Those too, but only beside a first mask that is new. Ray refuses ROCr's alone.
};

/// One mask to write.
struct MaskJob {
    const MaskStyle& style;
    const std::vector<DeviceId>& counted;  ///< The runtime's `Runtime::counted`.
    const std::vector<DeviceId>& leaves;   ///< Those of them that are to be shown.
    bool mask_all;

    [[nodiscard]] int number_of(DeviceId device) const;
    /// Whether the style asks for UUIDs, given the runtime's own mask.
    [[nodiscard]] bool wants_uuids(const char* mask) const;
    /// UUIDs where they are wanted and every leaf has one, else numbers.
    [[nodiscard]] std::string uuids_or_numbers(bool by_uuid) const;
};

/// The rules of one vendor's runtime.
struct Runtime {
    Backend backend;
    const char* mask;       ///< The first variable that hides devices.
    bool keeps_mask_order;  ///< Whether it lists devices as the mask does.
    /// The open devices, in the order in which masks number them.
    std::vector<DeviceId> (*counted)(const Node& node, const Environment& environment);
    /// Adds its root devices to the view, with what it hides and why.
    void (*show)(const Node& node, const Environment& environment, View& view);
    /// The inverse of `show`.
    void (*write)(const MaskJob& job, Variables& variables);
    /// What a variable that is set does; empty for one that the runtime does not read.
    std::optional<std::string> (*effect)(const ExplainedView& at, std::string_view variable);
    /// What follows `VendorFacts::hwloc_prefix` in hwloc's name for a device, with no mask; empty if it has none.
    std::optional<std::string> (*hwloc_number)(const Node& node, DeviceId device);
};

const Runtime& runtime_of(Vendor vendor);
/// Each vendor's `Runtime::mask`.
std::vector<const char*> first_masks();
/// Empty for OpenCL, which serves any vendor.
std::optional<Vendor> vendor_behind(Backend backend);

extern const Runtime level_zero_runtime;
extern const Runtime cuda_runtime;
extern const Runtime hip_runtime;

/// Empty if `order` lacks it.
template <class Value>
std::optional<std::string> place_in(const std::vector<Value>& order, Value value) {
    const auto place = std::ranges::find(order, value);
    return place != order.end() ? std::optional(std::to_string(place - order.begin())) : std::nullopt;
}

}  // namespace tilebind
