#include <array>

#include "live/library.hpp"
#include "live/vendors.hpp"

namespace tilebind {
namespace {

constexpr int hip_no_device = 100;

std::vector<RuntimeDevice> hip_roots() {
    const Library hip("HIP", {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"});
    int count = 0;
    const int status = hip.call("hipGetDeviceCount", &count);
    if (status == hip_no_device) return {};
    hip.check("hipGetDeviceCount", status);
    std::vector<RuntimeDevice> roots(count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        std::array<char, 64> pci{};
        hip.require("hipDeviceGetPCIBusId", pci.data(), static_cast<int>(pci.size() - 1), ordinal);
        roots[ordinal].backend = Backend::hip;
        roots[ordinal].pci = pci.data();
    }
    return roots;
}

}  // namespace

// The kernel has told all the rest.
const Driver amd_driver{
    .roots = hip_roots,
    .describe = [](const Node& /*node*/, const Environment& /*environment*/, DeviceId /*device*/,
                   DeviceInfo& /*info*/) {},
    .add_facts = [](Node& /*node*/, const Environment& /*environment*/) {},
};

}  // namespace tilebind
