// What the C++ API offers beyond the command line.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <tilebind/tilebind.hpp>

namespace tilebind {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

const Node& aurora() {
    static const Node node = load_node("aurora", {});
    return node;
}

Environment under(const char* hierarchy, const Variables& more = {}) {
    return Environment{{"ZE_FLAT_DEVICE_HIERARCHY", hierarchy}}.with(more);
}

std::vector<std::string> names_of(const std::vector<Device>& devices) {
    std::vector<std::string> all;
    all.reserve(devices.size());
    for (const auto& device : devices) all.push_back(device.name);
    return all;
}

TEST(Composite, JoinsTilesAndCardsUnderCombined) {
    const auto seen = view(aurora(), under("COMBINED", {{"ZE_AFFINITY_MASK", "2,3,5"}}), {.cpu = true});
    EXPECT_THAT(names_of(seen.composites), ElementsAre("gpu1", "gpu2"));
    EXPECT_THAT(names_of(composite_devices(seen, seen.devices[0].platform)), ElementsAre("gpu1", "gpu2"));
    EXPECT_THAT(composite_devices(seen, seen.devices.back().platform), IsEmpty());
    EXPECT_THAT(names_of(component_devices(seen, seen.composites[0])), ElementsAre("gpu1.0", "gpu1.1"));
    EXPECT_THAT(component_devices(seen, seen.devices[0]), IsEmpty());
    EXPECT_EQ(composite_device(seen, seen.devices[1]).name, "gpu1");
    EXPECT_TRUE(seen.composites[0].is_composite);
    EXPECT_FALSE(seen.composites[1].is_composite);
    EXPECT_FALSE(filter_string(seen, seen.composites[0]));
    EXPECT_THAT([&] { composite_device(seen, seen.devices.back()); },
                ThrowsMessage<Error>(HasSubstr("cpu0 is no component")));
}

TEST(Composite, ATileKeepsTheCardThatTheSelectorDelists) {
    const auto seen = view(aurora(), under("COMBINED", {{"ONEAPI_DEVICE_SELECTOR", "level_zero:1,2,3"}}));
    EXPECT_THAT(names_of(seen.composites), ElementsAre("gpu1"));
    EXPECT_EQ(composite_device(seen, seen.devices[0]).name, "gpu0");
}

TEST(Composite, IsEmptyInOtherHierarchiesAndBackends) {
    for (const char* hierarchy : {"FLAT", "COMPOSITE"}) {
        const auto seen = view(aurora(), under(hierarchy));
        EXPECT_THAT(seen.composites, IsEmpty());
        EXPECT_THROW(composite_device(seen, seen.devices[0]), Error);
    }
    EXPECT_THAT(view(load_node("frontier", {}), under("COMBINED")).composites, IsEmpty());
}

TEST(SubDevices, HaveAParentAndNoPosition) {
    const auto seen = view(aurora(), under("COMPOSITE"));
    const auto& tile = seen.devices[2].sub_devices[1];
    EXPECT_EQ(parent_device(seen, tile)->name, "gpu2");
    EXPECT_EQ(parent_device(seen, seen.devices[2]), nullptr);
    EXPECT_EQ(position_in_devices(seen, tile, all_backends | all_types), -1);
    EXPECT_FALSE(ordinals(seen, tile));
}

TEST(Masks, SelectByBackendAndType) {
    const auto seen = view(aurora(), under("COMPOSITE"), {.cpu = true, .intel_gpus = true});
    EXPECT_EQ(get_devices(seen, mask_of(DeviceType::gpu)).size(), 12U);
    EXPECT_EQ(get_devices(seen, mask_of(Backend::opencl)).size(), 7U);
    for (const auto mask : {0U, mask_of(DeviceType::custom), mask_of(DeviceType::automatic)})
        EXPECT_THAT(get_devices(seen, mask), IsEmpty());
    const auto numbers = ordinals(seen, seen.devices[8]).value();
    EXPECT_THAT((std::array{numbers.overall, numbers.backend, numbers.type, numbers.backend_and_type}),
                ElementsAre(8, 2, 7, 1));
    EXPECT_EQ(position_in_devices(seen, seen.devices[8], mask_of(DeviceType::cpu)), -1);
}

TEST(Live, ATileMaskedAloneIsNamedByItsAddressAndTheMask) {
    RuntimeDevice root;
    root.pci = "0001:42:00.0";
    root.uuid = std::string(32, '0');
    EXPECT_THAT(names_of(name_devices(aurora(), {{"ZE_AFFINITY_MASK", "9"}}, {root}).view.devices),
                ElementsAre("gpu4.1"));
    const Environment other{{"ZE_AFFINITY_MASK", "1"}};
    EXPECT_THAT(differences(view(aurora(), other), name_devices(aurora(), other, {root})),
                ElementsAre(HasSubstr("shows [gpu4]")));
}

TEST(Request, LetsItsDefaultsGiveWayAsOnTheCommandLine) {
    const Environment site{{"TILEBIND_CONFIG", "off"}, {"TILEBIND_OPTIONS", "per=card,cores-per-rank=16,mem=local"}};
    auto request = default_request(site);
    request.ranks = 12;
    request.keep_gpus = true;
    const auto made = plan(aurora(), {}, request);
    EXPECT_EQ(made.ranks.at(1).devices.at(0).name(), "gpu0.1");
    EXPECT_EQ(made.ranks.at(1).memory_policy, MemoryPolicy::local);
    EXPECT_THAT(made.notes, ElementsAre(HasSubstr("--cores-per-rank 16, from TILEBIND_OPTIONS, is dropped")));
    EXPECT_EQ(assign(aurora(), {}, request, this_job({}, {1, 12})).share.devices, made.ranks.at(1).devices);

    request.per = Per::tile;
    EXPECT_THAT([&] { plan(aurora(), {}, request); }, ThrowsMessage<Error>(HasSubstr("cannot go with --per")));
}

TEST(Request, IsCheckedWhenFilledInDirectly) {
    Request request;
    request.ranks = 0;
    EXPECT_THAT([&] { plan(aurora(), {}, request); }, ThrowsMessage<Error>(HasSubstr("cannot be 0")));
}

}  // namespace
}  // namespace tilebind
