#pragma once

#include <optional>
#include <vector>

#include "view/vendors.hpp"

namespace tilebind {

/// The inverse of `view`: the variables under which a process is shown exactly some leaves.
class MaskWriter {
  public:
    /// How the shown devices must appear: cards of several tiles as one root, sibling tiles as a root each, or either.
    enum class Roots { any, cards, tiles };

    MaskWriter(const Node& node, const Environment& environment, const View& inherited, Roots roots,
               Hierarchy preferred);

    /// Divides every Max-series tile so, in place of what was inherited.
    void set_slices(int count) { style_.slices = count; }
    void set_uuids(Uuids uuids) { style_.uuids = uuids; }
    /// For programs that read the masks themselves: HIP's list always stands beside ROCr's, and counts inside it.
    void write_every_layer() { style_.every_layer = true; }
    void serve_ray() { style_.serves_ray = true; }
    /// Whether the vendor's runtime lists devices in the order of its mask. Where it does, `write` keeps the order
    /// given.
    static bool can_order(Vendor vendor);
    [[nodiscard]] Hierarchy hierarchy() const { return style_.hierarchy; }
    /// With `mask_all` false, a runtime whose devices are all shown gets no mask unless it inherited one.
    void write(const std::vector<DeviceId>& leaves, Variables& variables, bool mask_all = true) const;

  private:
    MaskStyle style_;
    std::vector<std::pair<Vendor, std::vector<DeviceId>>> counted_;  // Of each vendor with open devices.
    std::optional<std::string> selector_;
};

}  // namespace tilebind
