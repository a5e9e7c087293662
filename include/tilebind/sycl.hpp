#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <sycl/sycl.hpp>
#include <vector>

#include "tilebind/choice.hpp"
#include "tilebind/error.hpp"
#include "tilebind/names.hpp"
#include "tilebind/probe.hpp"
#include "tilebind/settings.hpp"
#include "tilebind/sycl_inventory.hpp"

// Visible also in a library that hides its symbols, since that must share the process's choice.
#pragma GCC visibility push(default)
namespace tilebind {

/// The SYCL devices that a program can compute on, with one of them chosen. Safe to share between threads.
/// It follows the process's later bindings, so a program may count, bind and get in any order.
// The tag keeps the inline code of two releases apart in one process; it moves with the C++ library's soname.
class [[gnu::abi_tag("tilebind_0_4")]] SyclDevices {
  public:
    /// Starts the SYCL runtime. Throws where the hierarchy cannot give the scaling.
    explicit SyclDevices(Scaling scaling = Scaling::explicit_tiles, DeviceType type = DeviceType::gpu,
                         const Environment& environment = Environment::current())
        : choice_(scene_of(inventory_, environment), scaling, type) {}

    /// How many tiles or cards there are.
    [[nodiscard]] int count() const { return choice_.count(); }

    /// Those devices, by index.
    [[nodiscard]] std::vector<sycl::device> devices() const {
        std::vector<sycl::device> all;
        for (const auto& one : choice_.devices()) all.push_back(inventory_.device(one.sycl_handle));
        return all;
    }

    /// Chooses a device. Throws for one that is not among `devices`, and then keeps the earlier choice.
    void set(int index) { choice_.set(index); }
    /// The same, by any name of the device, such as "gpu2.1".
    void set(std::string_view name) { choice_.set(name); }
    /// The same, by the device itself.
    void set(const sycl::device& device) { choice_.set(named(device)); }

    /// The index of what `set` chose. Before that, it is the device that a binding gave this rank or, without one, that
    /// the plan gives it. It takes nanoseconds after the first time.
    [[nodiscard]] int get() const { return choice_.get(); }

    /// The device at that index.
    [[nodiscard]] sycl::device device() const { return inventory_.device(choice_.device().sycl_handle); }

    /// The root, tile, slice or composite device with any name, such as one from the C API, in either scaling.
    [[nodiscard]] sycl::device find(std::string_view name) const {
        return inventory_.device(shown_device(live().node, live().view, name).sycl_handle);
    }

    /// One context for the chosen device and the other tiles of its card, so that they can share memory.
    [[nodiscard]] sycl::context card_context() const { return context_of(choice_.device()); }

    /// A new queue on the chosen device, in its card's context.
    [[nodiscard]] sycl::queue queue(const sycl::property_list& properties = {}) const {
        const auto& chosen = choice_.device();
        return {context_of(chosen), inventory_.device(chosen.sycl_handle), properties};
    }

    /// "gpu0.1" for any root, tile, slice or composite device.
    [[nodiscard]] std::string name(const sycl::device& device) const { return named(device).name; }

    /// The node and the runtime's devices, under tilebind's names.
    [[nodiscard]] const LiveView& live() const { return *choice_.scene(); }

  private:
    static std::shared_ptr<const Scene> scene_of(const detail::SyclInventory& inventory,
                                                 const Environment& environment) {
        const auto node = load_node(Settings(environment).node_source(), environment);
        return std::make_shared<Scene>(Scene{name_devices(node, environment, inventory.roots()), environment});
    }

    static const Device* with_handle(const std::vector<Device>& devices, int handle) {
        for (const auto& device : devices) {
            if (device.sycl_handle == handle) return &device;
            if (const auto* part = with_handle(device.sub_devices, handle)) return part;
        }
        return nullptr;
    }

    const Device& named(const sycl::device& device) const {
        const auto& view = live().view;
        if (const auto handle = inventory_.handle_of(device))
            for (const auto* devices : {&view.devices, &view.composites, &view.delisted})
                if (const auto* found = with_handle(*devices, *handle)) return *found;
        throw Error(ErrorKind::not_found,
                    "this SYCL device has no tilebind name; use the device that it was partitioned from");
    }

    sycl::context context_of(const Device& chosen) const {
        const std::scoped_lock lock(mutex_);
        if (const auto known = contexts_.find(chosen.sycl_handle); known != contexts_.end()) return known->second;
        std::vector<int> handles;
        std::vector<sycl::device> siblings;
        for (const auto& other : choice_.devices()) {
            const bool is_on_card = other.id && chosen.id && other.id->card == chosen.id->card;
            if (!is_on_card && other.sycl_handle != chosen.sycl_handle) continue;
            handles.push_back(other.sycl_handle);
            siblings.push_back(inventory_.device(other.sycl_handle));
        }
        sycl::context context(siblings);
        for (const int handle : handles) contexts_.emplace(handle, context);
        return context;
    }

    detail::SyclInventory inventory_;
    DeviceChoice choice_;
    mutable std::mutex mutex_;
    mutable std::map<int, sycl::context> contexts_;  // By each device's handle.
};

/// One instance for the process and each scaling, so that a program and its libraries agree on the device.
inline SyclDevices& sycl_devices(Scaling scaling = Scaling::explicit_tiles) {
    // Never destroyed: the SYCL runtime may be gone first.
    if (scaling == Scaling::implicit_cards) {
        static auto* const cards = new SyclDevices(scaling);
        return *cards;
    }
    static auto* const tiles = new SyclDevices(scaling);
    return *tiles;
}

}  // namespace tilebind
#pragma GCC visibility pop
