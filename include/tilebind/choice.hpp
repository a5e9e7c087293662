#pragma once

#include <memory>
#include <string_view>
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
///
/// A choice that is made with this process's own environment follows the process's later bindings, so a program may
/// count, bind and get in any order. Every reference that it gives stays valid for as long as it lives.
class DeviceChoice {
  public:
    /// Counts a GPU once however many backends show it. Throws where the hierarchy cannot give the scaling.
    DeviceChoice(const Node& node, const View& view, const Environment& environment, Scaling scaling,
                 DeviceType type = DeviceType::gpu);
    /// The same, with no copy of the node and the view.
    DeviceChoice(std::shared_ptr<const Scene> scene, Scaling scaling, DeviceType type = DeviceType::gpu);
    DeviceChoice(const DeviceChoice&) = delete;
    DeviceChoice& operator=(const DeviceChoice&) = delete;
    ~DeviceChoice();

    /// All that it counts, by index.
    [[nodiscard]] const std::vector<Device>& devices() const;
    /// How many those are.
    [[nodiscard]] int count() const;
    /// Chooses a device for as long as the process sees it. Throws for one that is not among `devices`, and then keeps
    /// the earlier choice.
    void set(int index);
    /// The same, by any name of the device.
    void set(std::string_view name);
    /// The same, by a device from any view of this node.
    void set(const Device& device);
    /// The index of what `set` chose. Before that, it is the device that a binding gave this rank or, without one, that
    /// the plan gives it. Throws if the rank has no device, or a launcher does not say which rank this is.
    /// After the first time it takes no lock and allocates nothing.
    [[nodiscard]] int get() const;
    /// The device at that index.
    [[nodiscard]] const Device& device() const;
    /// The view that the devices belong to. A predicted one is made anew after a binding that changes the masks.
    [[nodiscard]] const std::shared_ptr<const Scene>& scene() const;

  private:
    class [[gnu::visibility("hidden")]] State;
    std::unique_ptr<State> state_;
};

}  // namespace tilebind
#pragma GCC visibility pop
