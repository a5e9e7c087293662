// The rules for one rank.
#include "audit/inquiry.hpp"
#include "base/text.hpp"
#include "node/device_names.hpp"

namespace tilebind {
namespace {

void check_device(Inquiry& inquiry, const Placement& rank, const Use& use) {
    if (rank.visible && rank.visible->empty() && !inquiry.node.working_leaves().empty())
        blame(inquiry.found("no_device",
                            [&] {
                                return std::pair(
                                    fmt::format("rank {} sees no GPU", rank.rank),
                                    "run `tilebind explain` in its environment, or launch with `tilebind run`");
                            }),
              rank, {}, rank.cpus);
    if (use.leaves.empty() || rank.cpus.empty() || inquiry.node.distance(rank.cpus, use.local) <= same_numa_distance)
        return;
    blame(inquiry.found("far_device",
                        [&] {
                            return std::pair(fmt::format("rank {} runs on CPUs {}, far from its {}", rank.rank,
                                                         rank.cpus.list(), joined_names(use.leaves)),
                                             fmt::format("give it cores among {}, or launch with `tilebind run`",
                                                         (use.local & inquiry.node.allowed_cpus).list()));
                        }),
          rank, use.leaves, rank.cpus);
}

/// Without GPUs a rank may span sockets if not all could have had their cores in one.
bool could_keep_to_sockets(const Inquiry& inquiry, const Placement& rank) {
    int room = 0;
    for (const int socket : inquiry.node.sockets(inquiry.node.allowed_cpus).members())
        room += inquiry.core_count(inquiry.node.allowed_cpus, socket) / inquiry.core_count(rank.cpus);
    return room >= count_of(inquiry.ranks);
}

void check_sockets(Inquiry& inquiry, const Placement& rank, const Use& use) {
    const auto sockets = inquiry.node.sockets(rank.cpus);
    if (sockets.size() < 2) return;
    const bool gpus_chosen = !use.leaves.empty() && !use.undecided;
    if (gpus_chosen ? inquiry.node.sockets(use.local).contains(sockets) : !could_keep_to_sockets(inquiry, rank)) return;
    blame(inquiry.found("split_rank",
                        [&] {
                            return std::pair(
                                fmt::format("rank {} runs on CPUs {}, across sockets {}", rank.rank, rank.cpus.list(),
                                            sockets.list()),
                                "bind it to cores of one socket, with a list rather than a depth, or launch "
                                "with `tilebind run`");
                        }),
          rank, {}, rank.cpus);
}

void check_reserved(Inquiry& inquiry, const Placement& rank) {
    const auto reserved = rank.cpus - inquiry.node.allowed_cpus;
    if (reserved.empty()) return;
    blame(inquiry.found("reserved_core",
                        [&] {
                            return std::pair(
                                fmt::format("rank {} runs on CPU {}, which is reserved", rank.rank, reserved.list()),
                                fmt::format("keep to CPUs {}", inquiry.node.allowed_cpus.list()));
                        }),
          rank, {}, reserved);
}

void check_memory(Inquiry& inquiry, const Placement& rank) {
    const auto near = [&](const Memory& memory) {
        return rank.bound_memory.contains(memory.id) &&
               inquiry.node.sockets(memory.cpus).intersects(inquiry.node.sockets(rank.cpus));
    };
    if (rank.bound_memory.empty() || rank.cpus.empty() ||
        std::any_of(inquiry.node.memories.begin(), inquiry.node.memories.end(), near))
        return;
    blame(inquiry.found("far_memory",
                        [&] {
                            return std::pair(
                                fmt::format("rank {} runs on CPUs {} with its memory on NUMA node {} of another socket",
                                            rank.rank, rank.cpus.list(), rank.bound_memory.list()),
                                "drop the memory binding, or launch with `tilebind run --mem local`");
                        }),
          rank, {}, rank.cpus);
}

}  // namespace

void check_each_rank(Inquiry& inquiry) {
    for (std::size_t i = 0; i < inquiry.ranks.size(); ++i) {
        const auto& rank = inquiry.ranks[i];
        check_device(inquiry, rank, inquiry.uses[i]);
        check_sockets(inquiry, rank, inquiry.uses[i]);
        check_reserved(inquiry, rank);
        check_memory(inquiry, rank);
    }
}

}  // namespace tilebind
