#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <cstdlib>
#include <map>

#include "generators.hpp"

namespace tilebind {
namespace {

using generate::between;
using generate::chance;
using generate::one_of;

// RC_PARAMS in the environment overrides this, for a longer search.
const int seeded = setenv("RC_PARAMS", "seed=20261226 max_success=300 noshrink=1", 0);

std::string some_text() { return one_of({"", "a", "two words", "\"quoted\" \\ \n", "\xc3\xa9"}); }
std::vector<std::string> some_texts() { return {static_cast<std::size_t>(between(0, 2)), some_text()}; }
PcieLink some_link() {
    return {between(0, 2), between(0, 2), between(0, 2), between(0, 2), between(0, 2), between(0, 2)};
}

template <class Enum>
Enum some() {
    return static_cast<Enum>(between(0, static_cast<int>(enum_names<Enum>.size()) - 1));
}

// Each record is taken apart by a structured binding, so that a new member does not compile until it is drawn here.
void draw(Identity& device, const std::string& unique) {
    auto& [uuid, aliases, access, runtime_order, shared_uuid] = device;
    uuid = chance(2) ? "GPU-" + unique : "";
    aliases = some_texts();
    access = some<Access>();
    runtime_order = between(-1, 3);
    shared_uuid = some_text();
}

void draw(Nic& nic, const Node& node) {
    auto& [name, device, port, fabric, pci, cpus, up, bridges, pcie, rate, access, device_file, management, subnet,
           ip_network] = nic;
    name = some_text();
    device = some_text();
    port = between(1, 2);
    fabric = some<Fabric>();
    pci = one_of({"", "0000:81:00.1"});
    cpus = generate::grant(node);
    up = chance(2);
    bridges = some_texts();
    pcie = some_link();
    rate = between(0, 2);
    access = some<Access>();
    device_file = some_text();
    management = chance(2);
    subnet = some_text();
    ip_network = some_text();
}

// A class with members in its base too cannot be taken apart.
void draw(Card& card) {
    draw(card, card.pci);
    card.model = some_text();
    card.memory_bytes = one_of({0ULL, 1ULL << 40});
    card.aperture_bytes = one_of({0ULL, 1ULL << 37});
    card.bridges = some_texts();
    card.pcie = some_link();
    card.has_local_cpus = chance(2);
    card.obstacle = some<Obstacle>();
    card.driver_release = one_of({0, 570});
    if (card.vendor == Vendor::nvidia) card.parts.resize(between(0, 3));
    int number = 0;
    for (auto& part : card.parts) {
        draw(part, card.pci + "/" + std::to_string(++number));
        part.kind = some<PartKind>();
        part.gpu_instance = between(-1, 2);
        part.compute_instance = between(-1, 2);
    }
}

void draw(Memory& memory, std::size_t memories) {
    auto& [id, cpus, kind, bytes, distances] = memory;
    kind = some<MemoryKind>();
    bytes = one_of({0ULL, 1ULL << 40});
    distances.resize(chance(2) ? memories : 0);
    for (int& distance : distances) distance = between(10, 40);
}

Node node_with_every_fact() {
    auto node = generate::node();
    // `is_this_machine` and `from_other_host` tell how a node was loaded, and are not stored.
    auto& [name, is_model, is_this_machine, cores, allowed_cpus, memories, allowed_memory, cards, nics, links,
           offline_cpus, from_other_host, tcp_interfaces, has_wsl_gpus, offline_siblings, caveat, cpu_quota, site_cpus,
           site, lacks_cpus] = node;
    if (chance(2)) site.push_back({"slurm-cpus", "threads", some_text()});
    lacks_cpus = chance(2);
    name = some_text();
    is_model = chance(2);
    caveat = some_text();
    for (auto& core : cores) core.kind = chance(4) ? CoreKind::efficiency : CoreKind::performance;
    allowed_cpus = generate::grant(node);
    for (auto& memory : memories) draw(memory, memories.size());
    for (auto& card : cards) draw(card);
    for (auto& nic : nics) draw(nic, node);
    const auto leaves = node.leaves();
    const auto any_leaf = [&] { return leaves[between(0, static_cast<int>(leaves.size()) - 1)]; };
    for (int count = between(0, 3); count > 0; --count)
        links.push_back({any_leaf(), any_leaf().whole_card(), one_of({0ULL, 25000ULL})});
    if (chance(2)) offline_cpus.insert(node.cpus().last() + 1);
    tcp_interfaces = some_texts();
    has_wsl_gpus = chance(2);
    if (chance(2)) offline_siblings.insert(node.cpus().last() + 2);
    return node;
}

RC_GTEST_PROP(Snapshot, ReadsBackAsTheSameNode, ()) {
    const auto node = node_with_every_fact();
    const bool same = from_snapshot(to_snapshot(node, chance(2))) == node;
    RC_ASSERT(same);
}

/// Each card hangs on a switch that has NICs, alone or with others.
Node node_with_switches() {
    auto node = generate::node();
    node.nics.clear();
    std::map<Bridges, CpuSet> switches;
    for (auto& card : node.cards) {
        card.bridges = {card.cpus.list(), std::to_string(between(0, 1))};
        switches[card.bridges] = card.cpus;
    }
    for (const auto& [bridges, cpus] : switches)
        for (int count = between(1, 4); count > 0; --count) {
            const auto number = std::to_string(node.nics.size());
            node.nics.push_back({"ib" + number, "mlx5_" + number, 1, Fabric::infiniband, "", cpus, true, bridges});
        }
    return node;
}

RC_GTEST_PROP(Nics, AreOnTheGpusSwitchEvenlyLoadedAndSharedOnlyOfNeed, ()) {
    const auto node = node_with_switches();
    const auto leaves = node.working_leaves();
    Request request;
    request.ranks = between(2, 3 * static_cast<int>(leaves.size()));
    if (chance(2)) request.gpus = leaves.front().name() + "," + leaves.back().name();
    std::map<std::string, int> load;
    for (const auto& share : plan(node, {}, request).ranks) {
        RC_ASSERT(share.nic == share.nics.at(0));
        for (const auto& name : share.nics) {
            RC_ASSERT(node.nics.at(std::stoi(name.substr(2))).bridges == node.card(share.devices[0]).bridges);
            ++load[name];
        }
    }
    // A job with only some GPUs leaves the other GPUs' NICs to their jobs.
    const bool has_all_gpus = !request.gpus && leaves == node.leaves();
    const auto is_the_jobs = [&](const Nic& nic) { return has_all_gpus || load[nic.name] > 0; };
    for (const auto& nic : node.nics)
        for (const auto& other : node.nics)
            if (nic.bridges == other.bridges && is_the_jobs(other)) RC_ASSERT(load[nic.name] <= load[other.name] + 1);
}

}  // namespace
}  // namespace tilebind
