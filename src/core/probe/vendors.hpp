#pragma once

#include <hwloc.h>

#include <string_view>

#include "base/names.hpp"
#include "probe/kernel_files.hpp"

namespace tilebind {

/// How a vendor's GPUs are found.
struct VendorProbe {
    /// Whether a PCI function of the vendor is a GPU, and no BMC's display chip or other accelerator.
    bool (*is_gpu)(int device_id, int class_id);
    /// Fills in what a card's device id and address tell.
    void (*describe)(Card& card);
    /// Takes what one of hwloc's OS devices says of a card or a part.
    void (*identify)(Identity& device, hwloc_obj_t os_device);
    /// hwloc's matrix of links between cards, and what turns its values into MB/s.
    const char* link_matrix;
    double link_scale;
    /// Where its kernel drivers list their cards, by address. Spaces divide the folders.
    Names card_folders;
    /// Reads parts, UUIDs and access. The vendor's cards arrive as `no_driver`.
    void (*read_kernel)(Node& node, const KernelFiles& files);
};

const VendorProbe& probe_of(Vendor vendor);

extern const VendorProbe intel_probe;
extern const VendorProbe nvidia_probe;
extern const VendorProbe amd_probe;

constexpr bool is_display_class(int class_id) { return class_id >> 8 == 0x03; }

}  // namespace tilebind
