#include "base/text.hpp"
#include "live/sysman.hpp"
#include "live/vendors.hpp"
#include "tilebind/live.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// Everything that Level Zero and Sysman say of one device.
struct IntelFacts {
    ze::DeviceProperties core{};
    ze::EuCount eus{};
    ze::XeProperties xe{};
    ze::LuidProperties luid{};
    std::vector<ze::QueueGroupProperties> queue_groups;
    std::string pci;
    std::vector<ze::MemoryProperties> memories;
    std::vector<ze::MemoryBandwidth> bandwidths;
    Telemetry telemetry;

    [[nodiscard]] std::int64_t memory_bytes() const {
        std::uint64_t total = 0;
        for (const auto& memory : memories) total += memory.size;
        return static_cast<std::int64_t>(total);
    }

    [[nodiscard]] std::int64_t least(std::uint32_t ze::MemoryProperties::*member) const {
        std::int64_t value = memories.empty() ? 0 : memories.front().*member;
        for (const auto& memory : memories) value = std::min<std::int64_t>(value, memory.*member);
        return value;
    }
};

using Reading = std::optional<Value>;

/// The core API reports 0 for what it does not know.
Reading unless_zero(std::int64_t number) { return number != 0 ? Reading(number) : std::nullopt; }

Reading unless_empty(const std::string& text) { return !text.empty() ? Reading(text) : std::nullopt; }

Reading eu_count(const IntelFacts& facts) {
    const auto& core = facts.core;
    return unless_zero(facts.eus.total > 0 ? facts.eus.total
                                           : core.slices * core.subslices_per_slice * core.eus_per_subslice);
}

Reading memory_bandwidth(const IntelFacts& facts) {
    constexpr std::int64_t nanoseconds_per_second = 1'000'000'000;
    std::int64_t most = 0;
    for (const auto& module : facts.bandwidths)
        if (module.unit == ze::bytes_per_nanosecond) most = std::max<std::int64_t>({most, module.read, module.write});
    return unless_zero(most * nanoseconds_per_second);
}

Reading free_memory(const IntelFacts& facts) {
    if (!facts.telemetry.free_memory) return std::nullopt;
    return std::min(*facts.telemetry.free_memory, facts.memory_bytes());
}

Reading compute_queues(const IntelFacts& facts) {
    const auto* group =
        first_where(facts.queue_groups, [](const auto& one) { return (one.flags & ze::compute_flag) != 0; });
    return group != nullptr ? unless_zero(group->queues) : std::nullopt;
}

/// Only Windows has them, so on Linux it takes WSL.
Reading luid(const IntelFacts& facts) {
    if (facts.luid.id == ze::LuidProperties{}.id) return std::nullopt;
    return fmt::format("{:02x}", fmt::join(facts.luid.id, ""));
}

struct DescriptorRow : IntelDescriptor {
    Reading (*read)(const IntelFacts&);
};

// clang-format off
#define ROW(key, unit, in_dpctl, reading) \
    DescriptorRow{{#key, unit, in_dpctl}, [](const IntelFacts& facts) { return Reading(reading); }},
#define IN_DPCTL(key, unit, reading) ROW(key, unit, true, reading)
#define BEYOND_DPCTL(key, unit, reading) ROW(key, unit, false, reading)
constexpr std::array descriptor_rows{
#include "live/intel_descriptors.def"
};
#undef ROW
// clang-format on

std::vector<IntelValue> values_by(auto read) {
    std::vector<IntelValue> values;
    for (const auto& row : descriptor_rows)
        if (auto value = read(row)) values.emplace_back(IntelValue{&row, {}}).value.swap(*value);
    return values;
}

/// A predicted device has no UUID yet, so the drivers' own view supplies it.
IntelFacts intel_facts(const Node& node, Environment environment, Device device) {
    if (device.id->slice >= 0)
        refuse("Level Zero describes no slice; ask for its tile, {}", device.id->without_slice().name());
    const auto& level_zero = LevelZero::started();
    if (device.uuid.empty()) {
        environment.unset(variable::selector);
        const auto live = name_devices(node, environment, level_zero.roots());
        if (const auto* found = find_device(live.view, *device.id)) device = *found;
    }
    auto* handle = level_zero.handle_of(device);

    IntelFacts facts;
    facts.core = level_zero.properties(handle);
    facts.eus = level_zero.extension<ze::EuCount>(handle);
    facts.xe = level_zero.extension<ze::XeProperties>(handle);
    facts.luid = level_zero.extension<ze::LuidProperties>(handle);
    facts.queue_groups = level_zero.list<ze::QueueGroupProperties>("zeDeviceGetCommandQueueGroupProperties", handle);
    facts.pci = level_zero.pci(handle);
    std::uint32_t modules = 0;
    level_zero.library().require("zeDeviceGetMemoryProperties", handle, &modules,
                                 static_cast<ze::MemoryProperties*>(nullptr));
    facts.memories.resize(modules);
    facts.bandwidths.resize(modules);
    for (std::uint32_t i = 0; i < modules; ++i) facts.memories[i].next = &facts.bandwidths[i];
    if (modules > 0)
        level_zero.library().require("zeDeviceGetMemoryProperties", handle, &modules, facts.memories.data());
    std::vector<int> tiles;
    for (const auto leaf : device.leaves)
        if (leaf.part >= 0) tiles.push_back(leaf.part);
    facts.telemetry = read_telemetry(level_zero, handle, tiles);
    return facts;
}

void describe_intel_device(const Node& node, const Environment& environment, DeviceId device, DeviceInfo& info) {
    const auto facts = intel_facts(node, environment, gpu_device(device, Backend::level_zero, {}));
    info.intel = values_by([&](const DescriptorRow& row) { return row.read(facts); });
    info.model = facts.core.name.data();
    info.uuid = uuid_of(facts.core);
    info.pci = facts.pci;
    if (facts.memory_bytes() > 0) info.memory_bytes = facts.memory_bytes();
    if (facts.pci.empty())
        info.notes.emplace_back("the driver gives no PCI address, so the card was matched by the prediction");
}

void add_intel_facts(Node& node, const Environment& environment) {
    const auto& level_zero = LevelZero::started();
    const auto live = name_devices(node, environment, level_zero.roots());
    for (int index = 0; index < count_of(node.cards); ++index)
        for (int part = -1; part < count_of(node.cards[index].parts); ++part)
            if (const auto* device = find_device(live.view, {index, part}))
                (part < 0 ? node.cards[index].uuid : node.cards[index].parts[part].uuid) = device->uuid;
    append(node.links, read_xe_links(level_zero, node));
}

}  // namespace

std::string IntelValue::text() const {
    return std::visit(
        [](const auto& held) {
            if constexpr (requires { held.front().front(); } ||
                          std::is_same_v<decltype(held), const std::vector<std::int64_t>&>)
                return held.empty() ? std::string("none") : joined(held, ",");
            else
                return fmt::format("{}", held);
        },
        value);
}

std::vector<IntelDescriptor> intel_descriptors() { return {descriptor_rows.begin(), descriptor_rows.end()}; }

std::vector<IntelValue> intel_device_info(const Node& node, const Environment& environment, const Device& device) {
    std::optional<IntelFacts> facts;
    if (device.backend == Backend::level_zero && device.id) facts = intel_facts(node, environment, device);
    return values_by([&](const DescriptorRow& row) {
        if (auto value = facts ? row.read(*facts) : std::nullopt) return value;
        const bool ask_sycl =
            device.sycl_handle >= 0 && row.in_dpctl && (device.type == DeviceType::gpu || !row.key.starts_with("gpu_"));
        const auto value = ask_sycl ? sycl_property(device, row.key) : std::nullopt;
        return value ? unless_zero(std::get<std::int64_t>(*value)) : std::nullopt;
    });
}

const Driver intel_driver{
    .roots = [] { return LevelZero::started().roots(); },
    .describe = describe_intel_device,
    .add_facts = add_intel_facts,
};

}  // namespace tilebind
