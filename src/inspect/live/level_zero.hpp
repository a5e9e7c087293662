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
    LevelZero();

    [[nodiscard]] const Library& library() const { return library_; }
    /// The GPUs of every driver.
    [[nodiscard]] const std::vector<RuntimeDevice>& roots() const { return roots_; }
    /// The root, tile or composite card with this UUID, or null.
    [[nodiscard]] ze::Handle with_uuid(const std::string& uuid) const;
    /// The same by a device's UUID, and throws in place of null.
    [[nodiscard]] ze::Handle handle_of(const Device& device) const;

    [[nodiscard]] ze::DeviceProperties properties(ze::Handle device, void* extension = nullptr) const;
    /// Empty if the driver gives none.
    [[nodiscard]] std::string pci(ze::Handle device) const;

    /// Level Zero's way to list: ask for the count, then for the handles. Empty on any failure.
    template <class... Owner>
    std::vector<ze::Handle> list(const char* function, Owner... owner) const {
        std::uint32_t count = 0;
        if (library_.call(function, owner..., &count, static_cast<ze::Handle*>(nullptr)) != 0 || count == 0) return {};
        std::vector<ze::Handle> handles(count);
        if (library_.call(function, owner..., &count, handles.data()) != 0) return {};
        handles.resize(count);
        return handles;
    }

  private:
    RuntimeDevice describe(ze::Handle device, int platform, bool with_tiles);

    Library library_;
    std::vector<RuntimeDevice> roots_;
    std::vector<std::pair<std::string, ze::Handle>> handles_;
};

std::string uuid_of(const ze::DeviceProperties& properties);
/// Empty for the all-zero or all-one address of a driver that has none.
std::string address_at(const ze::PciPlace& place);

}  // namespace tilebind
