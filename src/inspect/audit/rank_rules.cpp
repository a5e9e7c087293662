// The rules for one rank.
#include "audit/inquiry.hpp"
#include "base/text.hpp"
#include "node/device_names.hpp"
#include "node/nics.hpp"

namespace tilebind {
namespace {

void check_device(Inquiry& inquiry, const Placement& rank, const Use& use) {
    const auto& node = inquiry.node;
    if (rank.visible && rank.visible->empty() && !rank.cpu_only && !node.working_leaves().empty())
        inquiry.fault(rank, "no_device", fmt::format("rank {} sees no GPU", rank.rank),
                      "run `tilebind explain` in its environment, or launch with `tilebind run`");
    if (rank.missing_device)
        return inquiry.fault(rank, "no_device",
                             fmt::format("rank {} asks for device {}, but sees only {}", rank.rank,
                                         *rank.missing_device, counted(rank.roots, "GPU")),
                             "show it all of the job's GPUs, or have the program ask for fewer");
    if (use.leaves.empty() || rank.cpus.empty() || rank.cpus.intersects(use.local)) return;
    const auto nearest = use.local & node.allowed_cpus;
    if (node.distance(rank.cpus, use.local) <= same_numa_distance) {
        if (!nearest.empty())
            inquiry.note_once("cache", fmt::format("CPUs {} share a NUMA node with their {}, but not the cache that it "
                                                   "hangs on; CPUs {} do",
                                                   rank.cpus.list(), joined_names(use.leaves), nearest.list()));
        return;
    }
    auto& finding = inquiry.found(
        "far_device",
        fmt::format("rank {} runs on CPUs {}, far from its {}", rank.rank, rank.cpus.list(), joined_names(use.leaves)),
        fmt::format("give it cores among {}, or launch with `tilebind run`",
                    (nearest.empty() ? use.local : nearest).list()));
    blame(finding, rank, use.leaves, rank.cpus);
}

/// Without GPUs a rank may span sockets if not all could have had their cores in one.
bool could_keep_to_sockets(const Inquiry& inquiry, const Placement& rank) {
    int room = 0;
    for (const int socket : inquiry.node.sockets(inquiry.node.allowed_cpus).members())
        room += inquiry.core_count(inquiry.node.allowed_cpus, socket) / inquiry.core_count(rank.cpus);
    return room >= count_of(inquiry.ranks);
}

/// tilebind gives a rank far cores as well as near ones only where they would otherwise idle.
bool has_spare_cores(const Inquiry& inquiry, const Placement& rank) {
    const auto competes = [&](const Placement& other) { return &other != &rank && other.cpus.intersects(rank.cpus); };
    return rank.planned && (rank.shares_cores || std::ranges::none_of(inquiry.ranks, competes));
}

void check_sockets(Inquiry& inquiry, const Placement& rank, const Use& use) {
    const auto sockets = inquiry.node.sockets(rank.cpus);
    if (sockets.size() < 2) return;
    if (!use.leaves.empty() && !use.undecided) {
        const auto foreign = sockets - inquiry.node.sockets(use.local);
        if (foreign.empty() || has_spare_cores(inquiry, rank)) return;
    } else if (rank.cpu_only || !could_keep_to_sockets(inquiry, rank)) {
        return;
    }
    inquiry.fault(
        rank, "split_rank",
        fmt::format("rank {} runs on CPUs {}, across sockets {}", rank.rank, rank.cpus.list(), sockets.list()),
        "bind it to cores of one socket, with a list rather than a depth, or launch with `tilebind run`");
}

void check_reserved(Inquiry& inquiry, const Placement& rank) {
    const auto reserved = rank.cpus - inquiry.node.allowed_cpus;
    if (reserved.empty()) return;
    blame(inquiry.found("reserved_core",
                        fmt::format("rank {} runs on CPU {}, which is reserved", rank.rank, reserved.list()),
                        fmt::format("keep to CPUs {}", inquiry.node.allowed_cpus.list())),
          rank, {}, reserved);
}

void check_memory(Inquiry& inquiry, const Placement& rank) {
    const auto is_bound = [&](const Memory& memory) { return rank.bound_memory.contains(memory.id); };
    if (!rank.bound_memory.empty() && std::ranges::none_of(inquiry.node.memories, is_bound))
        return inquiry.leave_unjudged("memory", "memory",
                                      "some ranks' memory is bound to NUMA nodes whose place is not known");
    const auto near = [&](const Memory& memory) {
        return is_bound(memory) && inquiry.node.sockets(memory.cpus).intersects(inquiry.node.sockets(rank.cpus));
    };
    if (rank.bound_memory.empty() || rank.cpus.empty() || std::ranges::any_of(inquiry.node.memories, near)) return;
    inquiry.fault(rank, "far_memory",
                  fmt::format("rank {} runs on CPUs {} with its memory on NUMA node {} of another socket", rank.rank,
                              rank.cpus.list(), rank.bound_memory.list()),
                  "drop the memory binding, or launch with `tilebind run --mem local`");
}

void check_nic(Inquiry& inquiry, const Placement& rank, const Use& use) {
    const auto& node = inquiry.node;
    const auto home = use.undecided ? rank.cpus : rank.cpus | use.local;
    if (rank.nic.empty() || home.empty()) return;
    const auto names = split(rank.nic, ',');
    const auto nearness = [&](const Nic& nic) { return nic_distance(node, nic, home).shares; };
    std::optional<Nearness> own;
    for (const auto& nic : node.nics)
        if (holds(names, nic.name)) own = std::min(own.value_or(Nearness::machine), nearness(nic));
    if (own.value_or(Nearness::numa_node) == Nearness::numa_node) return;
    const Nic* best = nullptr;
    for (const int index : usable_nics(node))
        if (nearness(node.nics[index]) < (best != nullptr ? nearness(*best) : own)) best = &node.nics[index];
    if (best == nullptr) return;
    // A rank that lives beside its GPUs, where there is no NIC, is not at fault for some cores elsewhere.
    const bool none_by_gpus = !use.undecided && use.local.intersects(rank.cpus) &&
                              nic_distance(node, *best, use.local).shares == Nearness::machine;
    if (own != Nearness::machine || none_by_gpus) {
        inquiry.note_once("nic", fmt::format("some ranks use a NIC of another NUMA node: {} where {} is nearer",
                                             printable(rank.nic), printable(best->name)));
        return;
    }
    inquiry.fault(rank, "far_nic",
                  fmt::format("rank {} sends through {}, on another socket", rank.rank, printable(rank.nic)),
                  fmt::format("point it at {}, or unset the variable that names the NIC and launch with `tilebind run`",
                              printable(best->name)));
}

void check_nic_policy(Inquiry& inquiry, const Placement& rank) {
    if (rank.nic_by_numa && defeats_numa_policy(inquiry.node, rank.cpus))
        inquiry.note_once("nic policy", numa_policy_note(rank.rank, rank.cpus));
}

void check_threads(Inquiry& inquiry, const Placement& rank) {
    if (rank.cpus.empty() || rank.threads < 2) return;
    // Ranks that nothing binds compete for the same CPUs.
    long long threads = 0;
    for (const auto& other : inquiry.ranks)
        if (&other == &rank || (inquiry.one_launch && other.cpus == rank.cpus)) threads += other.threads;
    if (threads <= rank.cpus.size()) return;
    const auto rivals = threads > rank.threads ? fmt::format(", which carry {} in all", threads) : "";
    inquiry.fault(
        rank, "too_many_threads",
        fmt::format("rank {} runs {} threads on {} ({}){}", rank.rank, rank.threads, counted(rank.cpus.size(), "CPU"),
                    rank.cpus.list(), rivals),
        fmt::format("set {} to at most {}, or unset it and launch with `tilebind run`", printable(rank.thread_variable),
                    std::max(1LL, 1LL * rank.cpus.size() * rank.threads / threads)));
}

void note_unknowns(Inquiry& inquiry, const Placement& rank, const Use& use) {
    if (rank.cpus.empty())
        inquiry.leave_unjudged("CPUs", topic::unknown_cpus,
                               "the CPUs of some ranks are not known, so nothing that depends on them is judged");
    if (!rank.visible && !rank.cpu_only && !inquiry.node.working_leaves().empty())
        inquiry.leave_unjudged("GPUs", topic::unknown_gpus,
                               "the GPUs of some ranks are not known, so their distances and loads are not judged; if "
                               "rank r has GPU r, say so with --gpu-choice by-rank");
    if (use.undecided)
        inquiry.leave_unjudged("GPUs", topic::own_choice,
                               "some ranks see the same several GPUs and choose for themselves; if rank r takes GPU r, "
                               "say so with --gpu-choice by-rank");
}

}  // namespace

void check_each_rank(Inquiry& inquiry) {
    if (!inquiry.node.caveat.empty()) inquiry.note_once("node", printable(inquiry.node.caveat));
    for (std::size_t i = 0; i < inquiry.ranks.size(); ++i) {
        const auto& rank = inquiry.ranks[i];
        check_device(inquiry, rank, inquiry.uses[i]);
        check_sockets(inquiry, rank, inquiry.uses[i]);
        check_reserved(inquiry, rank);
        check_memory(inquiry, rank);
        check_nic(inquiry, rank, inquiry.uses[i]);
        check_nic_policy(inquiry, rank);
        check_threads(inquiry, rank);
        note_unknowns(inquiry, rank, inquiry.uses[i]);
    }
}

}  // namespace tilebind
