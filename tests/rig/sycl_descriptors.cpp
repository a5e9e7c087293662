// Prints DPC++ 2026's own answers for the descriptors that dpctl lacks, as a line of JSON for each Level Zero root.
#include <iostream>
#include <sycl/sycl.hpp>

// clang-format off
#define SHOW(key) << ", \"" #key "\": " << device.get_info<sycl::ext::intel::info::device::key>()
// clang-format on

int main() {
    for (const auto& device : sycl::device::get_devices(sycl::info::device_type::gpu)) {
        std::cout << R"({"uuid": ")";
        for (const int byte : device.get_info<sycl::ext::intel::info::device::uuid>())
            std::cout << std::hex << byte / 16 << byte % 16 << std::dec;
        std::cout << '"' SHOW(max_compute_queue_indices) SHOW(xe_stack_count) SHOW(xe_regions_per_stack)
                         SHOW(xe_clusters_per_region) SHOW(xe_cores_per_cluster) SHOW(eus_per_xe_core)
                             SHOW(max_lanes_per_hw_thread)
                  << "}\n";
    }
}
