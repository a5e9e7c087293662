// Runs under ThreadSanitizer too.
#include <gtest/gtest.h>
#include <tilebind.h>

#include <functional>
#include <thread>
#include <tilebind/tilebind.hpp>

namespace {

void on_eight_threads(const std::function<void(int)>& work) {
    std::array<std::jthread, 8> threads;
    for (int i = 0; i < 8; ++i)
        threads.at(i) = std::jthread([&work, i] {
            for (int round = 0; round < 20; ++round) work(i);
        });
}

TEST(Threads, ShareAChoiceAndKeepTheirOwnErrors) {
    tilebind_view* view = nullptr;
    tilebind_choice* choice = nullptr;
    ASSERT_EQ(tilebind_view_predict("aurora", &view), TILEBIND_OK);
    ASSERT_EQ(tilebind_choice_create(view, TILEBIND_EXPLICIT_SCALING, &choice), TILEBIND_OK);
    on_eight_threads([&](int thread) {
        int index = -1;
        tilebind_device* device = nullptr;
        EXPECT_EQ(tilebind_choice_set(choice, thread), TILEBIND_OK);
        EXPECT_EQ(tilebind_choice_set(choice, 100 + thread), TILEBIND_BAD_INPUT);
        EXPECT_EQ(tilebind_choice_get(choice, &index), TILEBIND_OK);
        EXPECT_TRUE(index >= 0 && index < 8);
        EXPECT_EQ(tilebind_choice_device(choice, &device), TILEBIND_OK);
        EXPECT_NE(std::string(tilebind_last_error()).find(std::to_string(100 + thread)), std::string::npos);
        tilebind_device_free(device);
    });
    tilebind_choice_free(choice);
    tilebind_view_free(view);
}

TEST(Threads, DiscoverAndPlanAtOnce) {
    const auto node = tilebind::load_node("aurora", {});
    const auto cores = tilebind::discover({}).cores.size();
    tilebind::Request request;
    request.ranks = 12;
    on_eight_threads([&](int thread) {
        EXPECT_EQ(tilebind::discover({}).cores.size(), cores);
        EXPECT_EQ(tilebind::plan(node, {}, request).ranks[thread].devices[0].card, thread / 2);
    });
}

}  // namespace
