#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tilebind/view.hpp"

namespace tilebind {

/// One device of one term of ONEAPI_DEVICE_SELECTOR, such as the "0.*" of "level_zero:0.*,1".
struct SelectorTarget {
    std::string backend;  ///< In lower case, or "*".
    bool discards = false;
    std::optional<DeviceType> type;
    std::vector<std::optional<int>> path;  ///< Device, sub-device, sub-sub-device; empty entries are wildcards.
    std::string text;

    [[nodiscard]] bool covers(Backend other) const { return backend == "*" || backend == name_of(other); }
    [[nodiscard]] bool matches(const Device& root, int number) const;
    /// Whether its meaning changes with the mask or the hierarchy.
    [[nodiscard]] bool counts() const { return path.size() > 1 || (path.size() == 1 && path.front()); }
};

/// Throws the finding that says what DPC++ would throw.
std::vector<SelectorTarget> parse_selector(std::string_view selector);

/// Whether the runtime loads the backend at all. Its loader reads the selector first, by cruder rules.
bool backend_is_loaded(const Environment& environment, Backend backend);

/// Filters the view's roots and delists the composite devices that lose a tile.
void apply_selector(const Environment& environment, View& view);

/// Whether the selector picks devices by number, so that their order matters.
bool selector_counts(const Environment& environment);
/// For a selector that counts devices: one that admits the same kinds of device under any mask.
std::optional<std::string> selector_without_counts(const Environment& environment, const View& view);

}  // namespace tilebind
