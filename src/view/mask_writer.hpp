#pragma once

#include <map>
#include <optional>
#include <vector>

#include "tilebind/view.hpp"

namespace tilebind {

/// The inverse of `view`: the variables under which a process is shown exactly some leaves.
class MaskWriter {
  public:
    /// How the shown devices must appear: cards of several tiles as one root, sibling tiles as a root each, or either.
    enum class Roots { any, cards, tiles };

    MaskWriter(const Node& node, const Environment& environment, const View& inherited, Roots roots,
               Hierarchy preferred);

    /// Divides every Max-series tile so, in place of what was inherited.
    void set_slices(int count) { slices_ = count; }
    /// Numbers fit every node of a kind, UUIDs one alone.
    void avoid_uuids() { by_uuid_ = false; }
    /// For programs that read the masks themselves: numbers, and HIP's list always beside ROCr's, counting inside it.
    void spell_out_numbers() {
        avoid_uuids();
        both_rocm_masks_ = true;
    }
    /// Whether the vendor's runtime lists devices in the order of its mask. Where it does, `write` keeps the order
    /// given.
    static bool can_order(Vendor vendor);
    [[nodiscard]] Hierarchy hierarchy() const { return hierarchy_; }
    /// With `mask_all` false, a runtime whose devices are all shown gets no mask unless it inherited one.
    void write(const std::vector<DeviceId>& leaves, Variables& variables, bool mask_all = true) const;

  private:
    void write_level_zero(const std::vector<DeviceId>& leaves, Variables& variables, bool mask_all) const;
    void write_slices(const std::vector<int>& cards, Variables& variables) const;
    void write_cuda(const std::vector<DeviceId>& leaves, Variables& variables, bool mask_all) const;
    void write_rocm(const std::vector<DeviceId>& leaves, Variables& variables, bool mask_all) const;

    const Node& node_;
    const Environment& environment_;
    Hierarchy hierarchy_;
    std::vector<int> intel_cards_;
    std::vector<int> first_tile_;  // By card: the FLAT number of its first tile.
    int tile_count_ = 0;
    bool pin_order_ = true;
    std::vector<int> nvidia_cards_;
    std::vector<DeviceId> amd_devices_;
    std::optional<std::string> selector_;
    std::map<int, int> inherited_slices_;
    int slices_ = 0;
    bool by_uuid_ = true;
    bool both_rocm_masks_ = false;
};

}  // namespace tilebind
