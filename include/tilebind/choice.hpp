#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "tilebind/inventory.hpp"
#include "tilebind/plan.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

/// Explicit scaling makes each tile a device. Implicit scaling makes each card one, and the driver spreads the work.
enum class Scaling { explicit_tiles, implicit_cards };
template <>
inline constexpr auto enum_names<Scaling> = name_list("explicit", "implicit");

/// The device of a view on which the rank with this share computes: its first, or the tile of a slice that the runtime
/// does not offer. Throws `not_found` for a share without a GPU, and for one whose GPU the view does not show.
const Device& device_of(const LiveView& seen, const Share& share);

/// Device count, set device and get device over any view, in any hierarchy. Safe to share between threads.
class DeviceChoice {
  public:
    /// Counts a GPU once however many backends show it. Throws where the hierarchy cannot give the scaling.
    DeviceChoice(const Node& node, const View& view, const Environment& environment, Scaling scaling,
                 DeviceType type = DeviceType::gpu);

    [[nodiscard]] const std::vector<Device>& devices() const { return devices_; }
    [[nodiscard]] int count() const { return static_cast<int>(devices_.size()); }
    /// Throws for an index out of range, and keeps the earlier choice.
    void set(int index);
    /// What `set` chose; before that, what tilebind assigned, or 0 where no other rank could take the same by
    /// mistake. Otherwise it throws.
    [[nodiscard]] int get() const;
    [[nodiscard]] const Device& device() const { return devices_[get()]; }

  private:
    std::vector<Device> devices_;
    std::atomic<int> chosen_ = -1;
    std::string why_unchosen_;
};

}  // namespace tilebind
#pragma GCC visibility pop
