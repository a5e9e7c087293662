// --fill for cores.
#include <map>

#include "base/lists.hpp"
#include "place/fill.hpp"

namespace tilebind {
namespace {

using CoreLists = std::vector<std::vector<int>>;

/// The distance from the nearest ranks, and those ranks.
using Nearest = std::pair<int, std::vector<int>>;

Nearest nearest_ranks(const Node& node, const std::vector<CoreClaim>& claims, const Core& core) {
    const auto distance = [&](const CoreClaim& claim) { return node.distance(claim.local, core.cpus); };
    const auto nearest = all_least(claims, distance);
    return {distance(nearest.front()), concatenated(nearest, &CoreClaim::ranks)};
}

/// The idle cores, by their distance from the nearest ranks and by those ranks.
auto idle_blocks(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims, const CoreLists& cores) {
    std::vector<bool> taken(node.cores.size());
    for (const auto& own : cores)
        for (const int core : own) taken[core] = true;
    std::map<Nearest, std::vector<int>> blocks;
    std::map<std::pair<int, const Memory*>, Nearest> of_domain;  // Distances are dear, and the same within one.
    for (int index = 0; index < count_of(node.cores); ++index) {
        const auto& core = node.cores[index];
        if (taken[index] || !core.cpus.intersects(usable)) continue;
        Nearest nearest;
        for (const auto& claim : claims)
            if (claim.local.intersects(core.cpus)) append(nearest.second, claim.ranks);
        if (nearest.second.empty()) {
            const Memory* home = nullptr;
            for (const auto& memory : node.memories)
                if (memory.kind == MemoryKind::standard && memory.cpus.intersects(core.cpus)) home = &memory;
            auto& known = of_domain[{core.socket, home}];
            if (known.second.empty()) known = nearest_ranks(node, claims, core);
            nearest = known;
        }
        blocks[nearest].push_back(index);
    }
    return blocks;
}

/// Evens out the ranks' counts as far as `idle` allows, and hands it out in blocks, in the order of the ranks' cores.
void deal(const std::vector<int>& idle, std::vector<int> ranks, CoreLists& cores) {
    std::ranges::sort(ranks, {}, [&](int rank) { return cores[rank].front(); });
    auto counts = transformed(ranks, [&](int rank) { return cores[rank].size(); });
    for (std::size_t i = 0; i < idle.size(); ++i) ++*std::ranges::min_element(counts);
    auto next = idle.begin();
    for (std::size_t i = 0; i < ranks.size(); ++i)
        while (cores[ranks[i]].size() < counts[i]) cores[ranks[i]].push_back(*next++);
}

/// Divides sockets of these sizes into runs, each inside one socket or made of whole ones. Returns their lengths.
std::vector<int> runs_by_socket(const std::vector<int>& sockets, int ranks) {
    if (ranks < count_of(sockets)) {
        std::vector<int> runs(ranks);
        for (int socket = 0; socket < count_of(sockets); ++socket)
            runs[socket * ranks / count_of(sockets)] += sockets[socket];
        return runs;
    }
    std::vector<int> users(sockets.size(), 1);
    for (int left = ranks - count_of(sockets); left > 0; --left) {
        int roomiest = 0;
        for (int socket = 1; socket < count_of(sockets); ++socket)
            if (sockets[socket] * (users[roomiest] + 1) > sockets[roomiest] * (users[socket] + 1)) roomiest = socket;
        ++users[roomiest];
    }
    std::vector<int> runs;
    for (int socket = 0; socket < count_of(sockets); ++socket)
        for (int user = 0; user < users[socket]; ++user)
            runs.push_back((sockets[socket] + users[socket] - 1 - user) / users[socket]);
    return runs;
}

/// Ranks of one claim get their local cores in a row again, and none has parts of two sockets. That is given up where
/// it would leave a rank fewer than `fewest` cores, or under half of an even share.
void straighten(const Node& node, const CoreClaim& claim, int fewest, CoreLists& cores) {
    const auto is_local = [&](int core) {
        return node.cores[core].cpus.intersects(claim.local) && node.cores[core].kind == CoreKind::performance;
    };
    std::vector<int> local;
    std::vector<int> runs;
    for (const int rank : claim.ranks) {
        std::ranges::copy_if(cores[rank], std::back_inserter(local), is_local);
        runs.push_back(static_cast<int>(std::erase_if(cores[rank], is_local)));
    }
    std::ranges::sort(local);
    std::vector<int> sockets;
    for (std::size_t i = 0; i < local.size(); ++i) {
        if (i == 0 || node.cores[local[i]].socket != node.cores[local[i - 1]].socket) sockets.push_back(0);
        ++sockets.back();
    }
    if (sockets.size() > 1) {
        auto whole = runs_by_socket(sockets, count_of(runs));
        const int shortest = *std::ranges::min_element(whole);
        if (shortest >= fewest && 2 * shortest >= count_of(local) / count_of(runs)) runs = std::move(whole);
    }
    auto next = local.begin();
    for (std::size_t i = 0; i < runs.size(); next += runs[i++]) {
        auto& own = cores[claim.ranks[i]];
        own.insert(own.begin(), next, next + runs[i]);
    }
}

}  // namespace

void add_idle_cores(const Node& node, const CpuSet& usable, const std::vector<CoreClaim>& claims, int fewest,
                    CoreLists& cores) {
    for (const auto& [nearest, block] : idle_blocks(node, usable, claims, cores)) deal(block, nearest.second, cores);
    for (const auto& claim : claims) straighten(node, claim, fewest, cores);
}

}  // namespace tilebind
