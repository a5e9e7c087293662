#pragma once

#include <rapidcheck.h>

#include <algorithm>
#include <string>
#include <tilebind/tilebind.hpp>
#include <vector>

namespace tilebind::generate {

inline int between(int least, int most) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
}
inline bool chance(int one_in) { return between(1, one_in) == one_in; }

template <class Value>
Value one_of(std::initializer_list<Value> values) {
    return values.begin()[between(0, static_cast<int>(values.size()) - 1)];
}

/// One to three sockets of equal NUMA nodes and caches. Returns the CPUs of every socket, NUMA node or cache.
inline std::vector<CpuSet> add_processors(Node& node) {
    const int sockets = between(1, 3);
    const int numas = sockets * between(1, 2);
    const int caches = numas * between(1, 2);
    const int cores = caches * between(1, 7);
    const int threads = between(1, 2);
    const bool siblings_adjacent = chance(2);
    std::vector<CpuSet> domains(one_of({sockets, numas, caches}));
    node.memories.resize(numas);
    for (int index = 0; index < cores; ++index) {
        Core core{{}, index * sockets / cores, index * caches / cores};
        for (int thread = 0; thread < threads; ++thread)
            core.cpus.insert(siblings_adjacent ? index * threads + thread : thread * cores + index);
        const int numa = index * numas / cores;
        node.memories[numa].id = numa;
        node.memories[numa].cpus |= core.cpus;
        node.allowed_memory.insert(numa);
        domains[index * domains.size() / cores] |= core.cpus;
        node.cores.push_back(core);
    }
    node.allowed_cpus = node.cpus();
    return domains;
}

inline void add_parts(Card& card, int count, PartKind kind) {
    card.parts.resize(count > 1 ? count : 0);
    for (auto& part : card.parts) part.kind = kind;
}

inline Node node() {
    Node node;
    const auto domains = add_processors(node);
    const auto any_domain = [&] { return domains[between(0, static_cast<int>(domains.size()) - 1)]; };
    const auto usual = one_of({Vendor::intel, Vendor::intel, Vendor::nvidia, Vendor::amd});
    const bool mixed = chance(6);
    const bool uuids = chance(2);
    const int parts = one_of({1, 2, 2, 4});
    for (int index = 0, cards = between(1, 6); index < cards; ++index) {
        Card card;
        card.vendor = mixed ? one_of({Vendor::intel, Vendor::nvidia, Vendor::amd}) : usual;
        card.pci = "0000:1" + std::to_string(index) + ":00.0";
        card.integrated = card.vendor == Vendor::intel && index == 0 && chance(6);
        card.device_id = card.vendor == Vendor::intel && !card.integrated ? 0x0BD5 : 0x1234;
        card.cpus = any_domain();
        card.runtime_order = card.vendor == Vendor::amd ? 10 * between(0, 9) + index : -1;
        if (index > 0 && chance(10)) card.access = Access::denied;
        if (card.vendor != Vendor::nvidia && !card.integrated)
            add_parts(card, parts, card.vendor == Vendor::intel ? PartKind::tile : PartKind::partition);
        for (auto& part : card.parts) part.runtime_order = card.runtime_order;
        if (uuids) card.uuid = "GPU-" + std::string(16, static_cast<char>('a' + index));
        node.cards.push_back(card);
    }
    for (int index = 0, nics = between(0, 4); index < nics; ++index)
        node.nics.push_back({"hsn" + std::to_string(index), "cxi" + std::to_string(index), 1, Fabric::slingshot, "",
                             any_domain(), true});
    validate(node);
    return node;
}

inline std::string number_list(int below, bool dotted = false) {
    std::string list;
    for (int i = 0, count = between(1, 6); i < count; ++i)
        list += (i > 0 ? "," : "") + std::to_string(between(0, below - 1)) +
                (dotted && chance(2) ? "." + std::to_string(between(0, 2)) : "");
    return list;
}

/// Variables as a job might inherit them. They may leave no device.
inline Environment environment(const Node& node) {
    Environment variables;
    const int cards = static_cast<int>(node.cards.size());
    const int leaves = static_cast<int>(node.leaves().size());
    if (!chance(3)) variables.set("ZE_FLAT_DEVICE_HIERARCHY", one_of({"FLAT", "COMPOSITE", "COMBINED"}));
    const bool composite = variables.get("ZE_FLAT_DEVICE_HIERARCHY") == "COMPOSITE";
    if (chance(3)) variables.set("ZE_AFFINITY_MASK", number_list(composite ? cards : leaves, composite));
    if (chance(5)) variables.set("ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1");
    if (chance(8)) variables.set("ZEX_NUMBER_OF_CCS", "0:2,1:4");
    if (chance(5))
        variables.set("ONEAPI_DEVICE_SELECTOR",
                      one_of({"level_zero:", "*:"}) + (chance(4) ? "gpu" : number_list(cards, composite)));
    if (chance(6)) variables.set("CUDA_VISIBLE_DEVICES", chance(2) ? std::to_string(between(0, cards - 1)) : "1,0");
    if (chance(5)) variables.set("ROCR_VISIBLE_DEVICES", number_list(leaves));
    if (chance(8)) variables.set("HIP_VISIBLE_DEVICES", number_list(leaves));
    return variables;
}

/// Some of the node's CPUs, and never none.
inline CpuSet grant(const Node& node) {
    CpuSet cpus;
    const int odds = between(2, 6);
    for (const auto& core : node.cores)
        if (!chance(odds)) cpus |= core.cpus;
    return cpus.empty() ? node.cores.back().cpus : cpus;
}

}  // namespace tilebind::generate
