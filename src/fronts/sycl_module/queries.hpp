#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <sycl/sycl.hpp>

// What SYCL says of one device, under dpctl's names.
namespace tilebind::sycl_module {

using Json = nlohmann::json;
using Aspect = sycl::aspect;
namespace info = sycl::info::device;
namespace intel = sycl::ext::intel::info::device;

/// dpctl's name for each enumerator that it knows.
template <class Enum>
using Spellings = std::map<Enum, std::string>;

// clang-format off
#define SAME(name) {decltype(kind)::name, #name}
// clang-format on

inline Spellings<sycl::info::global_mem_cache_type> spellings(sycl::info::global_mem_cache_type kind) {
    return {SAME(none), SAME(read_only), SAME(read_write)};
}
inline Spellings<sycl::info::local_mem_type> spellings(sycl::info::local_mem_type kind) {
    return {SAME(none), SAME(local), {decltype(kind)::global, "global_mem"}};
}
inline Spellings<sycl::info::fp_config> spellings(sycl::info::fp_config kind) {
    return {SAME(denorm),
            SAME(inf_nan),
            SAME(round_to_nearest),
            SAME(round_to_zero),
            SAME(round_to_inf),
            SAME(fma),
            SAME(correctly_rounded_divide_sqrt),
            SAME(soft_float)};
}
inline Spellings<sycl::memory_order> spellings(sycl::memory_order kind) {
    return {SAME(relaxed), SAME(acquire), SAME(release), SAME(acq_rel), SAME(seq_cst)};
}
inline Spellings<sycl::memory_scope> spellings(sycl::memory_scope kind) {
    return {SAME(work_item), SAME(sub_group), SAME(work_group), SAME(device), SAME(system)};
}
inline Spellings<sycl::info::partition_property> spellings(sycl::info::partition_property kind) {
    return {SAME(no_partition), SAME(partition_equally), SAME(partition_by_counts), SAME(partition_by_affinity_domain)};
}
inline Spellings<sycl::info::partition_affinity_domain> spellings(sycl::info::partition_affinity_domain kind) {
    return {SAME(not_applicable), SAME(numa),     SAME(L4_cache),          SAME(L3_cache),
            SAME(L2_cache),       SAME(L1_cache), SAME(next_partitionable)};
}

#undef SAME

template <class Enum>
concept Spelled = requires(Enum value) {
    spellings(value);
};

Json as_json(const auto& value) { return value; }

template <Spelled Enum>
Json as_json(const Enum& value) {
    const auto known = spellings(value);
    if (!known.contains(value)) throw std::runtime_error("dpctl has no name for the answer");
    return known.at(value);
}

/// It leaves out what dpctl has no name for, such as the partition into compute slices.
template <Spelled Enum>
Json as_json(const std::vector<Enum>& values) {
    const auto known = spellings(Enum{});
    auto names = Json::array();
    for (const auto value : values)
        if (known.contains(value)) names.push_back(known.at(value));
    return names;
}

template <class Descriptor>
Json plain(const sycl::device& device) {
    return as_json(device.get_info<Descriptor>());
}

template <Aspect Needed, class Descriptor>
Json if_aspect(const sycl::device& device) {
    return device.has(Needed) ? plain<Descriptor>(device) : Json();
}

template <Aspect Which>
Json has(const sycl::device& device) {
    return device.has(Which);
}

inline Json has_ipc_memory([[maybe_unused]] const sycl::device& device) {
#ifdef SYCL_EXT_ONEAPI_INTER_PROCESS_COMMUNICATION
    return device.has(Aspect::ext_oneapi_ipc_memory);
#else
    return false;
#endif
}

template <int Dimensions>
Json work_item_sizes(const sycl::device& device) {
    const auto sizes = device.get_info<info::max_work_item_sizes<Dimensions>>();
    auto list = Json::array();
    for (int i = 0; i < Dimensions; ++i) list.push_back(sizes[i]);
    return list;
}

/// An attribute, or an Intel descriptor that dpctl reports. Null if the device lacks it.
inline Json property(const sycl::device& device, const std::string& name) {
    // clang-format off
    static const std::map<std::string, Json (*)(const sycl::device&)> queries{
#define ATTRIBUTE(key, type, query) {#key, query},
#include "live/sycl_attributes.def"
#define IN_DPCTL(key, unit, reading) {#key, if_aspect<Aspect::ext_intel_##key, intel::key>},
#define BEYOND_DPCTL(key, unit, reading)
#include "live/intel_descriptors.def"
    };
    // clang-format on
    const auto found = queries.find(name);
    if (found == queries.end()) throw std::invalid_argument(Json(name).dump() + " is no device property");
    return found->second(device);
}

}  // namespace tilebind::sycl_module
