// The rules, for the ranks of one node.
#include "tilebind/audit.hpp"

#include <map>

#include "base/text.hpp"
#include "node/device_names.hpp"

namespace tilebind {
namespace {

class NodeAudit {
  public:
    NodeAudit(const Node& node, const std::vector<Placement>& ranks) : node_(node), ranks_(ranks) {
        std::map<std::vector<DeviceId>, int> viewers;
        for (const auto& rank : ranks)
            if (rank.visible) ++viewers[*rank.visible];
        for (const auto& rank : ranks) {
            auto& use = uses_.emplace_back();
            if (!rank.visible) continue;
            for (const auto leaf : *rank.visible) {
                const auto covers = [&](DeviceId device) { return device.without_slice().contains(leaf); };
                if (rank.assigned.empty() || std::any_of(rank.assigned.begin(), rank.assigned.end(), covers))
                    use.leaves.push_back(leaf);
            }
            if (rank.assigned.empty()) use.leaves = node.without_integrated(std::move(use.leaves));
            use.undecided =
                rank.assigned.empty() && rank.roots > 1 && use.leaves.size() > 1 && viewers[*rank.visible] > 1;
            for (const auto leaf : use.leaves) use.local |= node.card(leaf).cpus;
        }
    }

    Verdict judge(bool complete) {
        for (std::size_t i = 0; i < ranks_.size(); ++i) {
            check_device(ranks_[i], uses_[i]);
            check_sockets(ranks_[i], uses_[i]);
            check_reserved(ranks_[i]);
            check_memory(ranks_[i]);
        }
        check_shared_cores();
        check_loads(complete);
        check_peers();
        for (auto& finding : verdict_.findings) {
            sort_unique(finding.ranks);
            sort_unique(finding.devices);
        }
        return std::move(verdict_);
    }

  private:
    struct Use {
        std::vector<DeviceId> leaves;
        bool undecided = false;  // It sees what other ranks see, and the program chooses.
        CpuSet local;
    };

    /// The finding of this kind. The first case supplies its words.
    template <class Words>
    Finding& found(std::string_view kind, Words words) {
        auto& all = verdict_.findings;
        const auto known = std::find_if(all.begin(), all.end(), [&](const Finding& one) { return one.kind == kind; });
        if (known != all.end()) return *known;
        auto [message, fix] = words();
        return all.emplace_back(Finding{std::string(kind), std::move(message), std::move(fix)});
    }

    static void blame(Finding& finding, const Placement& rank, const std::vector<DeviceId>& devices,
                      const CpuSet& cpus) {
        finding.ranks.push_back(rank.rank);
        finding.devices.insert(finding.devices.end(), devices.begin(), devices.end());
        finding.cpus |= cpus;
    }

    void check_device(const Placement& rank, const Use& use) {
        if (rank.visible && rank.visible->empty() && !node_.working_leaves().empty())
            blame(found("no_device",
                        [&] {
                            return std::pair(
                                fmt::format("rank {} sees no GPU", rank.rank),
                                "run `tilebind explain` in its environment, or launch with `tilebind run`");
                        }),
                  rank, {}, rank.cpus);
        if (use.leaves.empty() || rank.cpus.empty() || node_.distance(rank.cpus, use.local) <= same_numa_distance)
            return;
        blame(found("far_device",
                    [&] {
                        return std::pair(fmt::format("rank {} runs on CPUs {}, far from its {}", rank.rank,
                                                     rank.cpus.list(), joined_names(use.leaves)),
                                         fmt::format("give it cores among {}, or launch with `tilebind run`",
                                                     (use.local & node_.allowed_cpus).list()));
                    }),
              rank, use.leaves, rank.cpus);
    }

    [[nodiscard]] int core_count(const CpuSet& cpus, std::optional<int> socket = {}) const {
        return static_cast<int>(std::count_if(node_.cores.begin(), node_.cores.end(), [&](const Core& core) {
            return socket.value_or(core.socket) == core.socket && core.cpus.intersects(cpus);
        }));
    }

    /// Without GPUs a rank may span sockets if not all could have had their cores in one.
    [[nodiscard]] bool could_keep_to_sockets(const Placement& rank) const {
        int room = 0;
        for (const int socket : node_.sockets(node_.allowed_cpus).members())
            room += core_count(node_.allowed_cpus, socket) / core_count(rank.cpus);
        return room >= count_of(ranks_);
    }

    void check_sockets(const Placement& rank, const Use& use) {
        const auto sockets = node_.sockets(rank.cpus);
        if (sockets.size() < 2) return;
        const bool gpus_chosen = !use.leaves.empty() && !use.undecided;
        if (gpus_chosen ? node_.sockets(use.local).contains(sockets) : !could_keep_to_sockets(rank)) return;
        blame(found("split_rank",
                    [&] {
                        return std::pair(fmt::format("rank {} runs on CPUs {}, across sockets {}", rank.rank,
                                                     rank.cpus.list(), sockets.list()),
                                         "bind it to cores of one socket, with a list rather than a depth, or launch "
                                         "with `tilebind run`");
                    }),
              rank, {}, rank.cpus);
    }

    void check_reserved(const Placement& rank) {
        const auto reserved = rank.cpus - node_.allowed_cpus;
        if (reserved.empty()) return;
        blame(found("reserved_core",
                    [&] {
                        return std::pair(
                            fmt::format("rank {} runs on CPU {}, which is reserved", rank.rank, reserved.list()),
                            fmt::format("keep to CPUs {}", node_.allowed_cpus.list()));
                    }),
              rank, {}, reserved);
    }

    void check_memory(const Placement& rank) {
        const auto near = [&](const Memory& memory) {
            return rank.bound_memory.contains(memory.id) &&
                   node_.sockets(memory.cpus).intersects(node_.sockets(rank.cpus));
        };
        if (rank.bound_memory.empty() || rank.cpus.empty() ||
            std::any_of(node_.memories.begin(), node_.memories.end(), near))
            return;
        blame(found("far_memory",
                    [&] {
                        return std::pair(
                            fmt::format("rank {} runs on CPUs {} with its memory on NUMA node {} of another socket",
                                        rank.rank, rank.cpus.list(), rank.bound_memory.list()),
                            "drop the memory binding, or launch with `tilebind run --mem local`");
                    }),
              rank, {}, rank.cpus);
    }

    void check_shared_cores() {
        if (count_of(ranks_) > core_count(node_.allowed_cpus)) return;
        for (const auto& core : node_.cores) {
            std::vector<const Placement*> users;
            for (const auto& rank : ranks_)
                if (rank.cpus.intersects(core.cpus)) users.push_back(&rank);
            if (users.size() < 2) continue;
            auto& finding = found("shared_cores", [&] {
                return std::pair(fmt::format("ranks {} and {} share the core of CPU {}", users[0]->rank, users[1]->rank,
                                             core.cpus.first()),
                                 "bind each rank to cores of its own, or launch with `tilebind run`");
            });
            for (const auto* user : users) blame(finding, *user, {}, user->cpus & core.cpus);
            sort_unique(finding.ranks);
        }
    }

    /// The devices that the job should spread over.
    [[nodiscard]] std::vector<DeviceId> pool() const {
        std::vector<DeviceId> leaves;
        for (const auto& rank : ranks_) {
            if (rank.job_devices.empty()) return node_.working_leaves();
            leaves.insert(leaves.end(), rank.job_devices.begin(), rank.job_devices.end());
            sort_unique(leaves);
        }
        return leaves;
    }

    void check_loads(bool complete) {
        if (std::any_of(ranks_.begin(), ranks_.end(), [](const Placement& rank) { return !rank.visible; })) {
            verdict_.notes.emplace_back("the GPUs of some ranks are not known, so device loads are not judged");
            return;
        }
        std::map<DeviceId, std::vector<const Placement*>> users;
        const auto meant = pool();
        for (const auto leaf : meant) users[leaf];
        std::vector<DeviceId> maybe_used;
        int undecided = 0;
        for (std::size_t i = 0; i < ranks_.size(); ++i) {
            undecided += uses_[i].undecided ? 1 : 0;
            // Ranks on different slices of a tile share nothing.
            const bool sliced = !ranks_[i].assigned.empty() && ranks_[i].assigned.front().slice >= 0;
            for (const auto slice : sliced ? ranks_[i].assigned : std::vector<DeviceId>{})
                users[slice].push_back(&ranks_[i]);
            for (const auto leaf : uses_[i].leaves)
                if (!uses_[i].undecided && !sliced)
                    users[leaf].push_back(&ranks_[i]);
                else if (!holds(maybe_used, leaf))
                    maybe_used.push_back(leaf);
        }
        if (undecided > 0)
            verdict_.notes.emplace_back(
                "some ranks see the same several GPUs and choose for themselves, which no audit can check; "
                "`tilebind run --see all` tells each its index");
        std::vector<DeviceId> idle;
        std::size_t lightest = ranks_.size();
        for (const auto& [leaf, ranks] : users) {
            if (holds(maybe_used, leaf)) continue;
            if (ranks.empty()) idle.push_back(leaf);
            // A missing rank may be on a device that looks lighter.
            lightest = std::min(lightest, ranks.size() + (complete ? 0 : 1));
        }
        for (const auto& entry : users) {
            if (entry.second.size() < lightest + 2) continue;
            auto& finding = found("shared_device", [&] {
                return std::pair(
                    fmt::format("{} serves {}, among them {} and {}, while another device serves {}",
                                entry.first.name(), counted(entry.second.size(), "rank"), entry.second[0]->rank,
                                entry.second[1]->rank, lightest == 0 ? "none" : "fewer"),
                    "spread the ranks evenly over the devices, or launch with `tilebind run`");
            });
            for (const auto* user : entry.second) blame(finding, *user, {entry.first}, {});
        }
        if (complete && !idle.empty())
            found("idle_device", [&] {
                return std::pair(fmt::format("no rank uses {}", joined_names(idle, ", ")),
                                 "start a rank for each device, or give ranks more with `tilebind run --per card` or "
                                 "--gpus-per-rank");
            }).devices = idle;
        if (const auto all = node_.working_leaves().size(); meant.size() < all)
            verdict_.notes.push_back(
                fmt::format("the job's plan uses {} of the node's {}", meant.size(), counted(all, "device")));
    }

    void check_peers() {
        std::vector<DeviceId> in_use;
        for (const auto& use : uses_) in_use.insert(in_use.end(), use.leaves.begin(), use.leaves.end());
        sort_unique(in_use);
        for (const auto& rank : ranks_) {
            const auto fenced =
                std::find_first_of(in_use.begin(), in_use.end(), rank.denied.begin(), rank.denied.end());
            const auto unseen = std::find_if(in_use.begin(), in_use.end(), [&](DeviceId leaf) {
                return rank.uses_oneccl && rank.visible && node_.card(leaf).vendor == Vendor::intel &&
                       !holds(*rank.visible, leaf);
            });
            if (fenced == in_use.end() && unseen == in_use.end()) continue;
            blame(found("hidden_peers",
                        [&] {
                            if (fenced != in_use.end())
                                return std::pair(fmt::format("rank {} cannot open {}, which another rank uses, so GPU "
                                                             "transfers between them fail",
                                                             rank.rank, fenced->name()),
                                                 "open the job's GPUs to every rank (Slurm: --gpu-bind=none) and "
                                                 "launch with `tilebind run`");
                            return std::pair(
                                fmt::format(
                                    "rank {} is set up for oneCCL, which needs to see its peers, but its mask hides {}",
                                    rank.rank, unseen->name()),
                                "launch with `tilebind run --see job` and choose the device by TILEBIND_DEVICE_INDEX");
                        }),
                  rank, {}, {});
        }
    }

    const Node& node_;
    const std::vector<Placement>& ranks_;
    std::vector<Use> uses_;
    Verdict verdict_;
};

}  // namespace

Verdict audit(const Node& node, const std::vector<Placement>& placements, bool complete) {
    return NodeAudit(node, placements).judge(complete);
}

}  // namespace tilebind
