#include "probe/vendors.hpp"

#include "node/vendors.hpp"

namespace tilebind {

const VendorProbe& probe_of(Vendor vendor) {
    static constexpr std::array rows{VendorRow{Vendor::intel, &intel_probe}, VendorRow{Vendor::nvidia, &nvidia_probe},
                                     VendorRow{Vendor::amd, &amd_probe}};
    static_assert(has_every_vendor(rows));
    return *rows.at(static_cast<std::size_t>(vendor)).hooks;
}

}  // namespace tilebind
