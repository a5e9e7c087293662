// Device count, set device and get device.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>
#include <tilebind/tilebind.hpp>

namespace tilebind {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* hierarchy = "ZE_FLAT_DEVICE_HIERARCHY";

const Node& aurora() {
    static const Node node = load_node("aurora", {});
    return node;
}

Environment as_rank(const Environment& job, int rank, int ranks) {
    return job.with({{"MPI_LOCALRANKID", std::to_string(rank)}, {"MPI_LOCALNRANKS", std::to_string(ranks)}});
}

DeviceChoice choice_on(const Node& node, const Environment& environment, Scaling scaling = Scaling::explicit_tiles) {
    return {node, view(node, environment), environment, scaling};
}

TEST(Choice, CountsAGpuOnceAndAWholeGpuAsOne) {
    const auto both = view(aurora(), {{hierarchy, "COMPOSITE"}}, {.cpu = true, .intel_gpus = true});
    EXPECT_EQ(DeviceChoice(aurora(), both, {}, Scaling::explicit_tiles).count(), 12);
    EXPECT_EQ(DeviceChoice(aurora(), both, {}, Scaling::implicit_cards).count(), 6);
    for (const auto scaling : {Scaling::explicit_tiles, Scaling::implicit_cards})
        EXPECT_EQ(choice_on(load_node("polaris", {}), {}, scaling).count(), 4);
}

TEST(Choice, GivesTheAssignedSlice) {
    Request request;
    request.ranks = 48;
    request.per = Per::slice;
    EXPECT_EQ(choice_on(aurora(), Environment().with(plan(aurora(), {}, request).ranks[6].env)).device().name,
              "gpu0.1.2");
}

void expect_planned_devices(const Node& node, const Environment& job, Scaling scaling) {
    const int count = choice_on(node, job, scaling).count();
    for (const int ranks : {1, 2, 3, count - 1, count, 2 * count}) {
        Request request;
        request.ranks = ranks;
        std::set<int> taken;
        for (const auto& share : plan(node, job, request).ranks) {
            const auto choice = choice_on(node, as_rank(job, share.rank, ranks), scaling);
            const auto own = *choice.device().id;
            EXPECT_TRUE(own.contains(share.devices[0]) || share.devices[0].contains(own)) << own.name();
            taken.insert(choice.get());
        }
        EXPECT_EQ(taken.size(), std::min(ranks, count)) << node.name << ", " << ranks << " ranks";
    }
}

TEST(Choice, GivesAnUnboundRankThePlansDevice) {
    for (const char* name : {"polaris", "frontier"})
        expect_planned_devices(load_node(name, {}), {}, Scaling::explicit_tiles);
    for (const char* name : {"FLAT", "COMPOSITE", "COMBINED"})
        expect_planned_devices(aurora(), {{hierarchy, name}}, Scaling::explicit_tiles);
    for (const char* name : {"COMPOSITE", "COMBINED"})
        expect_planned_devices(aurora(), {{hierarchy, name}}, Scaling::implicit_cards);
}

TEST(Choice, StartsAtDeviceZeroWithoutALauncher) {
    for (const auto& model : model_names()) EXPECT_EQ(choice_on(load_node(model, {}), {}).get(), 0) << model;
}

TEST(Choice, HeedsTheOptionsOfAnUnboundRank) {
    const auto with = [](const char* options, int rank) {
        return choice_on(aurora(), as_rank({{"TILEBIND_OPTIONS", options}}, rank, 2)).device().name;
    };
    EXPECT_EQ(with("--gpus gpu4", 1), "gpu4.1");
    EXPECT_THAT([&] { return with("--cpu-only 0", 0); }, ThrowsMessage<Error>(HasSubstr("rank 0 has no GPU")));
}

TEST(Choice, GoesByRankWhereThePlanIsForDevicesThatTheRuntimeLacks) {
    const auto environment = as_rank({}, 5, 12);
    const auto fewer = view(aurora(), {{"ZE_AFFINITY_MASK", "0,1,2"}});
    EXPECT_EQ(DeviceChoice(aurora(), fewer, environment, Scaling::explicit_tiles).get(), 2);
}

TEST(Choice, NeverGuessesWhichRankItIs) {
    auto choice = choice_on(aurora(), {{"PMI_RANK", "3"}, {"PMI_SIZE", "12"}});
    EXPECT_THAT([&] { return choice.get(); }, ThrowsMessage<Error>(HasSubstr("would be a guess")));
    choice.set(3);
    EXPECT_EQ(choice.device().name, "gpu1.1");
}

TEST(Choice, KeepsItsDeviceWhenAnotherIsRefused) {
    auto choice = choice_on(aurora(), {{hierarchy, "COMBINED"}});
    choice.set("gpu2.1");
    const auto namesake = view(load_node("stampede3", {}), {}).devices[0];
    EXPECT_THAT([&] { choice.set(namesake); }, ThrowsMessage<Error>(HasSubstr("another node")));
    EXPECT_THAT([&] { choice.set("gpu2"); }, ThrowsMessage<Error>(HasSubstr("use the other scaling")));
    EXPECT_THAT([&] { choice.set("gpu6.0"); }, ThrowsMessage<Error>(HasSubstr("gpu0.0 to gpu5.1")));
    EXPECT_EQ(choice.get(), 5);
    choice.set(view(aurora(), {}).devices[7]);
    EXPECT_EQ(choice.get(), 7);
}

}  // namespace
}  // namespace tilebind
