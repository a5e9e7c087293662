// The rules between the ranks of one node.
#include <map>

#include "audit/inquiry.hpp"
#include "base/text.hpp"
#include "node/device_names.hpp"

namespace tilebind {
namespace {

void check_shared_cores(Inquiry& inquiry) {
    if (count_of(inquiry.ranks) > inquiry.core_count(inquiry.node.allowed_cpus)) return;
    for (const auto& core : inquiry.node.cores) {
        std::vector<const Placement*> users;
        for (const auto& rank : inquiry.ranks)
            if (!rank.shares_cores && rank.cpus.intersects(core.cpus)) users.push_back(&rank);
        if (users.size() < 2) continue;
        auto& finding = inquiry.found(
            "shared_cores",
            fmt::format("ranks {} and {} share the core of CPU {}", users[0]->rank, users[1]->rank, core.cpus.first()),
            "bind each rank to cores of its own, or launch with `tilebind run`");
        for (const auto* user : users) blame(finding, *user, {}, user->cpus & core.cpus);
        sort_unique(finding.ranks);
    }
}

/// The devices that the job should spread over.
std::vector<DeviceId> pool(const Inquiry& inquiry) {
    std::vector<DeviceId> leaves;
    for (const auto& rank : inquiry.ranks) {
        if (rank.cpu_only) continue;
        if (rank.job_devices.empty()) return inquiry.node.working_leaves();
        append(leaves, rank.job_devices);
        sort_unique(leaves);
    }
    return leaves;
}

bool is_planned(const Inquiry& inquiry) { return std::ranges::any_of(inquiry.ranks, &Placement::planned); }

void note_idle_cores(Inquiry& inquiry) {
    if (holds(inquiry.ranks, CpuSet{}, &Placement::cpus)) return;
    const auto cpus = union_of(inquiry.ranks, &Placement::cpus);
    const int used = inquiry.core_count(cpus);
    const int all = inquiry.core_count(inquiry.node.allowed_cpus);
    // A job that holds only some of the GPUs leaves the other cores to other jobs.
    const bool shares_node = !is_planned(inquiry) && pool(inquiry).size() < inquiry.node.working_leaves().size();
    if (2 * used < all && !cpus.empty() && !shares_node)
        inquiry.note_once(
            topic::idle_cores,
            fmt::format("the ranks use {} of the {} cores, and the rest are idle; threads and MPI's progress could use "
                        "them (`tilebind run --fill`)",
                        used, all));
}

void check_loads(Inquiry& inquiry, bool complete) {
    const auto is_unknown = [](const Placement& rank) { return !rank.visible && !rank.cpu_only; };
    if (std::ranges::any_of(inquiry.ranks, is_unknown) || std::ranges::all_of(inquiry.ranks, &Placement::cpu_only))
        return;
    std::map<DeviceId, std::vector<const Placement*>> users;
    const auto meant = pool(inquiry);
    for (const auto leaf : meant) users[leaf];
    std::vector<DeviceId> maybe_used;
    for (std::size_t i = 0; i < inquiry.ranks.size(); ++i) {
        // Ranks on different slices of a tile share nothing.
        const bool sliced = !inquiry.ranks[i].assigned.empty() && inquiry.ranks[i].assigned.front().slice >= 0;
        for (const auto slice : sliced ? inquiry.ranks[i].assigned : std::vector<DeviceId>{})
            users[slice].push_back(&inquiry.ranks[i]);
        for (const auto leaf : inquiry.uses[i].leaves)
            if (!inquiry.uses[i].undecided && !sliced)
                users[leaf].push_back(&inquiry.ranks[i]);
            else
                add_once(maybe_used, leaf);
    }
    std::vector<DeviceId> idle;
    std::size_t lightest = inquiry.ranks.size();
    for (const auto& [leaf, ranks] : users) {
        if (holds(maybe_used, leaf)) continue;
        if (ranks.empty()) idle.push_back(leaf);
        // A missing rank may be on a device that looks lighter.
        lightest = std::min(lightest, ranks.size() + (complete ? 0 : 1));
    }
    for (const auto& entry : users) {
        if (entry.second.size() < lightest + 2) continue;
        auto& finding =
            inquiry.found("shared_device",
                          fmt::format("{} serves {}, among them {} and {}, while another device serves {}",
                                      entry.first.name(), counted(entry.second.size(), "rank"), entry.second[0]->rank,
                                      entry.second[1]->rank, lightest == 0 ? "none" : "fewer"),
                          "spread the ranks evenly over the devices, or launch with `tilebind run`");
        for (const auto* user : entry.second) blame(finding, *user, {entry.first}, {});
    }
    const auto takes_turns = [&](const auto& entry) {
        return inquiry.node.card(entry.first).vendor == Vendor::nvidia && entry.second.size() > 1 &&
               !entry.second[0]->uses_mps;
    };
    if (std::ranges::any_of(users, takes_turns) && !holds(inquiry.verdict.findings, "shared_device", &Finding::kind))
        inquiry.verdict.notes.emplace_back(
            "ranks that share an NVIDIA GPU take turns on it, unless an MPS daemon runs; `tilebind run --mps` starts "
            "one");
    if (complete && !idle.empty())
        inquiry.verdict.findings.push_back(
            {.kind = "idle_device",
             .message = fmt::format("no rank uses {}", joined_names(idle, ", ")),
             .fix =
                 "start a rank for each device, or give ranks more with `tilebind run --per card` or --gpus-per-rank",
             .devices = idle});
    if (const auto all = inquiry.node.working_leaves().size(); meant.size() < all && is_planned(inquiry))
        inquiry.note_once(topic::plan,
                          fmt::format("the job's plan uses {} of the node's {}", meant.size(), counted(all, "device")));
}

void check_peers(Inquiry& inquiry) {
    auto in_use = concatenated(inquiry.uses, &Use::leaves);
    sort_unique(in_use);
    for (const auto& rank : inquiry.ranks) {
        if (rank.cpu_only) continue;
        const auto fenced = std::ranges::find_first_of(in_use, rank.denied);
        const auto unseen = std::ranges::find_if(in_use, [&](DeviceId leaf) {
            return rank.uses_oneccl && rank.visible && inquiry.node.card(leaf).vendor == Vendor::intel &&
                   !holds(*rank.visible, leaf);
        });
        if (fenced != in_use.end())
            blame(inquiry.found(
                      "hidden_peers",
                      fmt::format("rank {} cannot open {}, which another rank uses, so GPU transfers between them fail",
                                  rank.rank, fenced->name()),
                      "open the job's GPUs to every rank (Slurm: --gpu-bind=none) and launch with `tilebind run`"),
                  rank, {}, {});
        else if (unseen != in_use.end())
            blame(inquiry.found(
                      "hidden_peers",
                      fmt::format("rank {} is set up for oneCCL, which needs to see its peers, but its mask hides {}",
                                  rank.rank, unseen->name()),
                      "launch with `tilebind run --see job` and choose the device by TILEBIND_DEVICE_INDEX"),
                  rank, {}, {});
    }
}

}  // namespace

Verdict audit(const Node& node, const std::vector<Placement>& placements, bool complete) {
    return audit_quietly(node, placements, {}, complete);
}

Verdict audit_quietly(const Node& node, const std::vector<Placement>& placements, std::vector<std::string_view> quiet,
                      bool complete) {
    Inquiry inquiry(node, placements);
    inquiry.noted = std::move(quiet);
    check_each_rank(inquiry);
    check_shared_cores(inquiry);
    check_loads(inquiry, complete);
    check_peers(inquiry);
    if (complete) note_idle_cores(inquiry);
    return inquiry.close();
}

}  // namespace tilebind
