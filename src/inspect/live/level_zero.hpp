#pragma once

#include <optional>
#include <string>
#include <vector>

#include "live/level_zero_abi.hpp"
#include "live/library.hpp"
#include "tilebind/inventory.hpp"

namespace tilebind {

/// Level Zero's core API, started.
class LevelZero {
  public:
    /// The process's one instance, since a driver that has started keeps its devices. Throws if it cannot start.
    static const LevelZero& started();

    [[nodiscard]] const Library& library() const { return library_; }
    /// The GPUs of every driver.
    [[nodiscard]] const std::vector<RuntimeDevice>& roots() const { return roots_; }
    /// The root, tile or composite card with this UUID, or null.
    [[nodiscard]] ze::Handle with_uuid(const std::string& uuid) const;
    /// The same by a device's UUID, and throws in place of null.
    [[nodiscard]] ze::Handle handle_of(const Device& device) const;

    [[nodiscard]] ze::DeviceProperties properties(ze::Handle device) const;
    /// One extension of those properties. It is all zeros if the driver lacks or refuses it.
    template <class Extension>
    [[nodiscard]] Extension extension(ze::Handle device) const {
        Extension extension{};
        ze::DeviceProperties core{};
        core.next = &extension;
        return library_.call("zeDeviceGetProperties", device, &core) == 0 ? extension : Extension{};
    }
    /// Empty if the driver gives none.
    [[nodiscard]] std::string pci(ze::Handle device) const;

    /// Level Zero's way to list: ask for the count, then for the items. Empty on any failure.
    template <class Item = ze::Handle, class... Owner>
    std::vector<Item> list(const char* function, Owner... owner) const {
        std::uint32_t count = 0;
        if (library_.call(function, owner..., &count, static_cast<Item*>(nullptr)) != 0 || count == 0) return {};
        std::vector<Item> items(count);
        if (library_.call(function, owner..., &count, items.data()) != 0) return {};
        items.resize(count);
        return items;
    }

  private:
    LevelZero();
    RuntimeDevice describe(ze::Handle device, int platform, bool with_tiles);

    Library library_;
    std::vector<RuntimeDevice> roots_;
    std::vector<std::pair<std::string, ze::Handle>> handles_;
};

std::string uuid_of(const ze::DeviceProperties& properties);
/// Empty for the all-zero or all-one address of a driver that has none.
std::string address_at(const ze::PciPlace& place);

}  // namespace tilebind
