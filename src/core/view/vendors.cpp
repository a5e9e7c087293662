#include "view/vendors.hpp"

#include "base/lists.hpp"

namespace tilebind {

const Runtime& runtime_of(Vendor vendor) {
    static constexpr std::array rows{VendorRow{Vendor::intel, &level_zero_runtime},
                                     VendorRow{Vendor::nvidia, &cuda_runtime}, VendorRow{Vendor::amd, &hip_runtime}};
    static_assert(has_every_vendor(rows));
    return *rows.at(static_cast<std::size_t>(vendor)).hooks;
}

std::vector<const char*> first_masks() {
    return transformed(vendor_facts, [](const VendorFacts& facts) { return runtime_of(facts.vendor).mask; });
}

Backend backend_of(Vendor vendor) { return runtime_of(vendor).backend; }

std::optional<Vendor> vendor_behind(Backend backend) {
    for (const auto& facts : vendor_facts)
        if (backend_of(facts.vendor) == backend) return facts.vendor;
    return std::nullopt;
}

}  // namespace tilebind
