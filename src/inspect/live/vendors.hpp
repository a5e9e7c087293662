#pragma once

#include <vector>

#include "tilebind/live.hpp"

namespace tilebind {

/// How a vendor's libraries are asked.
struct Driver {
    /// The root devices that this process is shown.
    std::vector<RuntimeDevice> (*roots)();
    /// Improves on what the node records of a device.
    void (*describe)(const Node& node, const Environment& environment, DeviceId device, DeviceInfo& info);
    /// Adds the UUIDs and links that only the driver knows. Called where the vendor has open cards.
    void (*add_facts)(Node& node, const Environment& environment);
};

const Driver& driver_of(Vendor vendor);

extern const Driver intel_driver;
extern const Driver nvidia_driver;
extern const Driver amd_driver;

}  // namespace tilebind
