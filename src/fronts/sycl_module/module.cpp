// The one file that is built against SYCL: answers the requests of live/sycl_client.cpp.
#include <bit>
#include <map>
#include <mutex>
#include <stdexcept>

#include "live/sycl_protocol.hpp"
#include "tilebind/sycl_inventory.hpp"

namespace {

using Json = nlohmann::json;
using Query = Json (*)(const sycl::device&);
using Aspect = sycl::aspect;
namespace info = sycl::info::device;
namespace intel = sycl::ext::intel::info::device;

template <class Descriptor>
Json plain(const sycl::device& device) {
    return device.get_info<Descriptor>();
}

template <Aspect Needed, class Descriptor>
Json if_aspect(const sycl::device& device) {
    return device.has(Needed) ? plain<Descriptor>(device) : Json();
}

template <Aspect Which>
Json has(const sycl::device& device) {
    return device.has(Which);
}

template <int Dimensions>
Json work_item_sizes(const sycl::device& device) {
    const auto sizes = device.get_info<info::max_work_item_sizes<Dimensions>>();
    auto list = Json::array();
    for (int i = 0; i < Dimensions; ++i) list.push_back(sizes[i]);
    return list;
}

Json cache_type(const sycl::device& device) {
    using Cache = sycl::info::global_mem_cache_type;
    const auto type = device.get_info<info::global_mem_cache_type>();
    return type == Cache::none ? "none" : type == Cache::read_only ? "read_only" : "read_write";
}

// clang-format off
#define INFO(name) {#name, plain<info::name>}
#define WIDTHS(type) INFO(preferred_vector_width_##type), INFO(native_vector_width_##type)
#define ASPECT(name) {"has_aspect_" #name, has<Aspect::name>}
#define INTEL(name) {#name, if_aspect<Aspect::ext_intel_##name, intel::name>}
// clang-format on

const std::map<std::string, Query>& properties() {
    static const std::map<std::string, Query> table{
        INFO(name),
        INFO(vendor),
        INFO(driver_version),
        INFO(vendor_id),
        INFO(address_bits),
        INFO(max_compute_units),
        INFO(max_clock_frequency),
        INFO(max_work_group_size),
        INFO(max_num_sub_groups),
        INFO(sub_group_sizes),
        INFO(sub_group_independent_forward_progress),
        INFO(global_mem_size),
        INFO(global_mem_cache_size),
        INFO(global_mem_cache_line_size),
        INFO(local_mem_size),
        INFO(max_mem_alloc_size),
        INFO(max_read_image_args),
        INFO(max_write_image_args),
        INFO(profiling_timer_resolution),
        INFO(partition_max_sub_devices),
        {"max_work_item_dims", plain<info::max_work_item_dimensions>},
        {"max_work_item_sizes1d", work_item_sizes<1>},
        {"max_work_item_sizes2d", work_item_sizes<2>},
        {"max_work_item_sizes3d", work_item_sizes<3>},
        {"image_2d_max_width", plain<info::image2d_max_width>},
        {"image_2d_max_height", plain<info::image2d_max_height>},
        {"image_3d_max_width", plain<info::image3d_max_width>},
        {"image_3d_max_height", plain<info::image3d_max_height>},
        {"image_3d_max_depth", plain<info::image3d_max_depth>},
        {"global_mem_cache_type", cache_type},
        WIDTHS(char),
        WIDTHS(short),
        WIDTHS(int),
        WIDTHS(long),
        WIDTHS(float),
        WIDTHS(double),
        WIDTHS(half),
        ASPECT(cpu),
        ASPECT(gpu),
        ASPECT(accelerator),
        ASPECT(custom),
        ASPECT(emulated),
        ASPECT(fp16),
        ASPECT(fp64),
        ASPECT(atomic64),
        ASPECT(image),
        ASPECT(host_debuggable),
        ASPECT(online_compiler),
        ASPECT(online_linker),
        ASPECT(queue_profiling),
        ASPECT(usm_device_allocations),
        ASPECT(usm_host_allocations),
        ASPECT(usm_shared_allocations),
        ASPECT(usm_system_allocations),
        ASPECT(usm_atomic_host_allocations),
        ASPECT(usm_atomic_shared_allocations),
        INTEL(device_id),
        INTEL(gpu_eu_count),
        INTEL(gpu_hw_threads_per_eu),
        INTEL(gpu_eu_simd_width),
        INTEL(gpu_slices),
        INTEL(gpu_subslices_per_slice),
        INTEL(gpu_eu_count_per_subslice),
        INTEL(max_mem_bandwidth),
        INTEL(free_memory),
        INTEL(memory_clock_rate),
        INTEL(memory_bus_width),
    };
    return table;
}

std::vector<sycl::device> parts_of(const sycl::device& device, const Json& how) {
    using Partition = sycl::info::partition_property;
    using Domain = sycl::info::partition_affinity_domain;
    if (how.is_string()) {
        const std::map<std::string, Domain> domains{{"numa", Domain::numa},
                                                    {"L1_cache", Domain::L1_cache},
                                                    {"L2_cache", Domain::L2_cache},
                                                    {"L3_cache", Domain::L3_cache},
                                                    {"L4_cache", Domain::L4_cache},
                                                    {"next_partitionable", Domain::next_partitionable},
                                                    {"not_applicable", Domain::not_applicable}};
        if (!domains.contains(how)) throw std::invalid_argument(how.dump() + " is no affinity domain");
        return device.create_sub_devices<Partition::partition_by_affinity_domain>(domains.at(how));
    }
    // The runtime divides by a count of 0.
    for (const auto& count : how)
        if (count <= 0)
            throw std::invalid_argument("a sub-device needs at least one compute unit, not " + count.dump());
    if (how.is_array())
        return device.create_sub_devices<Partition::partition_by_counts>(how.get<std::vector<std::size_t>>());
    return device.create_sub_devices<Partition::partition_equally>(how.get<std::size_t>());
}

Json describe_platforms(const tilebind::detail::SyclInventory& inventory) {
    namespace about = sycl::info::platform;
    auto list = Json::array();
    for (const auto& platform : inventory.platforms())
        list.push_back({{"name", platform.get_info<about::name>()},
                        {"vendor", platform.get_info<about::vendor>()},
                        {"version", platform.get_info<about::version>()},
                        {"backend", tilebind::detail::SyclInventory::backend_of(platform.get_backend()).value()}});
    return list;
}

Json answer(const Json& request) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    // Never destroyed: the SYCL runtime may be gone first.
    static auto* const inventory = new tilebind::detail::SyclInventory;
    const std::string ask = request.at("ask");
    if (ask == "devices") return inventory->roots();
    if (ask == "platforms") return describe_platforms(*inventory);

    if (ask == "adopt")
        return inventory->keep(*std::bit_cast<const sycl::device*>(request.at("address").get<std::uintptr_t>()));
    if (ask == "address") return std::bit_cast<std::uintptr_t>(&inventory->device(request.at("device")));

    auto device = inventory->device(request.at("device"));
    if (ask == "property") {
        const auto found = properties().find(request.at("name"));
        if (found == properties().end())
            throw std::invalid_argument(request.at("name").dump() + " is no device property");
        return found->second(device);
    }
    if (ask == "partition") {
        auto handles = Json::array();
        for (const auto& part : parts_of(device, request.at("how"))) handles.push_back(inventory->keep(part));
        return handles;
    }
    using Access = sycl::ext::oneapi::peer_access;
    const auto& peer = inventory->device(request.at("peer"));
    if (ask == "enable_peer") device.ext_oneapi_enable_peer_access(peer);
    if (ask == "disable_peer") device.ext_oneapi_disable_peer_access(peer);
    return device.ext_oneapi_can_access_peer(
        peer, ask == "peer_atomics" ? Access::atomics_supported : Access::access_supported);
}

}  // namespace

__attribute__((visibility("default"))) const char* tilebind_sycl_ask_v1(const char* request) {
    thread_local std::string text;
    Json reply;
    try {
        reply["answer"] = answer(Json::parse(request));
    } catch (const std::exception& error) {
        reply = {{"error", error.what()}};
    }
    text = reply.dump(-1, ' ', false, Json::error_handler_t::replace);
    return text.c_str();
}
