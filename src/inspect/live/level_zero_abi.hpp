#pragma once

#include <array>
#include <cstdint>

// The parts of Level Zero's stable binary interface that tilebind uses, so that it builds without the headers.
// The test driver is built with the real ones and holds these to them.
namespace tilebind::ze {

using Handle = void*;
inline constexpr std::uint32_t gpus_only = 1;
inline constexpr std::uint32_t gpu_type = 1;
inline constexpr std::uint32_t sub_device_flag = 2;
inline constexpr std::uint32_t compute_flag = 1;
inline constexpr std::uint32_t bytes_per_nanosecond = 1;
inline constexpr std::uint32_t gpu_frequency_domain = 0;
inline constexpr std::uint32_t percent = 1;
inline constexpr std::uint32_t port_healthy = 1;
inline constexpr std::uint32_t port_degraded = 2;
inline constexpr int uninitialised = 0x78000001;

template <std::uint32_t Type>
struct Header {
    std::uint32_t structure_type = Type;
    void* next = nullptr;
};

struct DeviceProperties : Header<0x3> {
    std::uint32_t type, vendor_id, device_id, flags, sub_device_id, clock_rate;
    std::uint64_t max_allocation;
    std::uint32_t max_contexts, max_priority, threads_per_eu, eu_simd_width, eus_per_subslice, subslices_per_slice,
        slices;
    std::uint64_t timer_resolution;
    std::uint32_t timestamp_bits, kernel_timestamp_bits;
    std::array<std::uint8_t, 16> uuid;
    std::array<char, 256> name;
};

struct EuCount : Header<0x10005> {
    std::uint32_t total;
};

/// Of ZE_intel_experimental_xe_device_properties, which only the driver's own header declares.
struct XeProperties : Header<0x30021> {
    std::uint32_t stacks, regions_per_stack, clusters_per_region, cores_per_cluster, eus_per_core, threads_per_eu,
        lanes_per_thread;
};

struct LuidProperties : Header<0x1000d> {
    std::array<std::uint8_t, 8> id;
    std::uint32_t node_mask;
};

struct QueueGroupProperties : Header<0x6> {
    std::uint32_t flags;
    std::size_t max_fill_pattern;
    std::uint32_t queues;
};

struct PciPlace {
    std::uint32_t domain, bus, device, function;
    std::int32_t generation, width;
    std::int64_t bandwidth;
};

struct PciProperties : Header<0x10008> {
    PciPlace place;
};

struct MemoryProperties : Header<0x7> {
    std::uint32_t flags, clock_rate, bus_width;
    std::uint64_t size;
    std::array<char, 256> name;
};

struct MemoryBandwidth : Header<0x1000e> {
    std::uint32_t type;
    std::uint64_t physical_size;
    std::uint32_t read, write, unit;
};

struct SysmanDeviceProperties : Header<0x1> {
    DeviceProperties core;
    std::uint32_t sub_devices;
    std::array<char, 384> texts;
};

struct SysmanPciProperties : Header<0x2> {
    PciPlace place;
    std::array<std::uint8_t, 3> counters;
};

struct SysmanMemoryProperties : Header<0xb> {
    std::uint32_t type;
    std::uint8_t on_sub_device;
    std::uint32_t sub_device_id, location;
    std::uint64_t physical_size;
    std::int32_t bus_width, channels;
};

struct SysmanMemoryState : Header<0x1e> {
    std::uint32_t health;
    std::uint64_t free, size;
};

struct SysmanFrequencyProperties : Header<0x9> {
    std::uint32_t type;
    std::uint8_t on_sub_device;
    std::uint32_t sub_device_id;
    std::uint8_t can_control, has_throttle_event;
    double min, max;
};

struct SysmanFrequencyState : Header<0x1b> {
    double voltage, request, tdp, efficient, actual;
    std::uint32_t throttle_reasons;
};

struct SysmanPowerProperties : Header<0xd> {
    std::uint8_t on_sub_device;
    std::uint32_t sub_device_id;
    std::uint8_t can_control, has_energy_threshold;
    std::int32_t default_limit, min_limit, max_limit;
};

struct PortId {
    std::uint32_t fabric, attach;
    std::uint8_t number;
};

struct PortSpeed {
    std::int64_t bits_per_second;
    std::int32_t lanes;
};

struct SysmanPortProperties : Header<0x6> {
    std::array<char, 256> model;
    std::uint8_t on_sub_device;
    std::uint32_t sub_device_id;
    PortId id;
    PortSpeed max_receive, max_transmit;
};

struct SysmanPortState : Header<0x19> {
    std::uint32_t status, quality_issues, failure_reasons;
    PortId remote;
    PortSpeed receive, transmit;
};

}  // namespace tilebind::ze
