// Runs under ThreadSanitizer too.
#include <gtest/gtest.h>
#include <tilebind.h>

#include <sched.h>
#include <unistd.h>

#include <atomic>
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

int cpu_count(pid_t thread = 0) {
    cpu_set_t cpus;
    sched_getaffinity(thread, sizeof cpus, &cpus);
    return CPU_COUNT(&cpus);
}

tilebind::Assignment one_cpu() {
    tilebind::Assignment assignment;
    assignment.share.cpus.insert(sched_getcpu());
    return assignment;
}

// Each of these binds a process of its own, which tells by its exit status.
void look_while_pinned() {
    tilebind::apply_binding(one_cpu());
    std::atomic<bool> unpinned = false;
    const std::jthread watcher([&, caller = gettid()](const std::stop_token& stop) {
        while (!stop.stop_requested()) unpinned = unpinned || cpu_count(caller) > 1;
    });
    for (int round = 0; round < 50; ++round) tilebind::discover({});
    _exit(unpinned ? 1 : 0);
}

void start_next(std::atomic<bool>& bound, std::atomic<int>& loose, int left) {
    std::jthread next;
    if (left > 0 && !bound) next = std::jthread(start_next, std::ref(bound), std::ref(loose), left - 1);
    bound.wait(false);
    loose += cpu_count() > 1 ? 1 : 0;
}

void bind_while_threads_start() {
    std::atomic<bool> bound = false;
    std::atomic<int> loose = 0;
    std::jthread first(start_next, std::ref(bound), std::ref(loose), 40);
    tilebind::apply_binding(one_cpu());
    bound = true;
    bound.notify_all();
    first.join();
    _exit(loose);
}

void fail_to_bind_memory() {
    const int before = cpu_count();
    auto assignment = one_cpu();
    assignment.share.memory_policy = tilebind::MemoryPolicy::local;
    assignment.share.memory.insert(1000);
    try {
        tilebind::apply_binding(assignment);
    } catch (const tilebind::Error&) {
        _exit(cpu_count() == before ? 0 : 1);
    }
}

TEST(BindingDeathTest, TheCallerIsNeverUnpinned) { EXPECT_EXIT(look_while_pinned(), testing::ExitedWithCode(0), ""); }
TEST(BindingDeathTest, ThreadsThatStartMeanwhileAreBound) {
    EXPECT_EXIT(bind_while_threads_start(), testing::ExitedWithCode(0), "");
}
TEST(BindingDeathTest, AFailureLeavesTheCpusAsTheyWere) {
    EXPECT_EXIT(fail_to_bind_memory(), testing::ExitedWithCode(0), "");
}

}  // namespace
