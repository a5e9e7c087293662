#include "audit/inquiry.hpp"

#include <map>

#include "base/lists.hpp"

namespace tilebind {

Inquiry::Inquiry(const Node& judged, const std::vector<Placement>& placements) : node(judged), ranks(placements) {
    std::map<std::vector<DeviceId>, int> viewers;
    for (const auto& rank : ranks)
        if (rank.visible) ++viewers[*rank.visible];
    for (const auto& rank : ranks) {
        auto& use = uses.emplace_back();
        if (!rank.visible || rank.cpu_only || rank.missing_device) continue;
        const auto is_assigned = [&](DeviceId leaf) {
            return std::ranges::any_of(rank.assigned, [&](DeviceId one) { return one.without_slice().contains(leaf); });
        };
        use.leaves =
            rank.assigned.empty() ? node.without_integrated(*rank.visible) : filtered(*rank.visible, is_assigned);
        use.undecided = rank.assigned.empty() && rank.roots > 1 && use.leaves.size() > 1 && viewers[*rank.visible] > 1;
        for (const auto leaf : use.leaves) use.local |= node.card(leaf).cpus;
    }
}

Finding& Inquiry::found(const char* kind, std::string message, std::string fix) {
    auto* known = first_where(verdict.findings, [&](const Finding& one) { return one.kind == kind; });
    return known != nullptr ? *known : verdict.findings.emplace_back(Finding{kind, std::move(message), std::move(fix)});
}

void Inquiry::fault(const Placement& rank, const char* kind, std::string message, std::string fix) {
    blame(found(kind, std::move(message), std::move(fix)), rank, {}, rank.cpus);
}

int Inquiry::core_count(const CpuSet& cpus, std::optional<int> socket) const {
    return static_cast<int>(std::ranges::count_if(node.cores, [&](const Core& core) {
        return socket.value_or(core.socket) == core.socket && core.cpus.intersects(cpus);
    }));
}

void Inquiry::note_once(std::string_view topic, std::string text) {
    if (holds(noted, topic)) return;
    noted.push_back(topic);
    verdict.notes.push_back(std::move(text));
}

void Inquiry::leave_unjudged(const std::string& what, std::string_view topic, std::string why) {
    if (holds(verdict.not_judged, what)) return;
    verdict.not_judged.push_back(what);
    note_once(topic, std::move(why));
}

Verdict Inquiry::close() {
    for (auto& finding : verdict.findings) {
        sort_unique(finding.ranks);
        sort_unique(finding.devices);
    }
    return std::move(verdict);
}

void blame(Finding& finding, const Placement& rank, const std::vector<DeviceId>& devices, const CpuSet& cpus) {
    finding.ranks.push_back(rank.rank);
    append(finding.devices, devices);
    finding.cpus |= cpus;
}

}  // namespace tilebind
