#include <benchmark/benchmark.h>
#include <malloc.h>

#include <tilebind/tilebind.hpp>

namespace {

using namespace tilebind;

/// Several Auroras as one node.
Node enlarged(const Node& one, int times) {
    Node node;
    const int cpus = one.cpus().size();
    for (int copy = 0; copy < times; ++copy) {
        const auto moved = [&](const CpuSet& set) {
            CpuSet result;
            for (const int cpu : set.members()) result.insert(copy * cpus + cpu);
            return result;
        };
        node.allowed_cpus |= moved(one.allowed_cpus);
        for (const auto& core : one.cores)
            node.cores.push_back({moved(core.cpus), 2 * copy + core.socket, 2 * copy + core.cache});
        for (const auto& memory : one.memories) {
            node.memories.push_back({4 * copy + memory.id, moved(memory.cpus), memory.kind, memory.bytes, {}});
            node.allowed_memory.insert(node.memories.back().id);
        }
        for (auto card : one.cards) {
            card.pci.clear();
            card.cpus = moved(card.cpus);
            node.cards.push_back(card);
        }
        for (auto nic : one.nics) {
            nic.device = "cxi" + std::to_string(node.nics.size());
            nic.cpus = moved(nic.cpus);
            node.nics.push_back(nic);
        }
    }
    validate(node);
    return node;
}

void plan_aurora(benchmark::State& state) {
    // Else glibc hands the larger plan's memory back after every round, and the loop times page faults.
    constexpr int kept_heap = 64 << 20;
    mallopt(M_TRIM_THRESHOLD, kept_heap);
    const int times = static_cast<int>(state.range(0));
    const auto node = enlarged(load_node("aurora", {}), times);
    Request request;
    request.ranks = 96 * times;
    while (state.KeepRunning()) benchmark::DoNotOptimize(plan(node, {}, request));
}

BENCHMARK(plan_aurora)->Arg(1)->Arg(10)->Unit(benchmark::kMicrosecond);

}  // namespace

BENCHMARK_MAIN();
