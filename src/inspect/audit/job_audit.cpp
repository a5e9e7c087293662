// Gathers report lines by host, and judges each distinct kind of host once.
#include <deque>
#include <map>

#include "audit/inquiry.hpp"
#include "audit/report_line.hpp"
#include "base/text.hpp"
#include "tilebind/limits.hpp"
#include "tilebind/probe.hpp"

namespace tilebind {
namespace detail {

template <class Value>
using ByText = std::map<std::string, Value, std::less<>>;

struct KnownPlacement {
    const Node* node;
    Placement placement;
};

struct KnownNode {
    std::optional<Node> node;  // Empty if its text is damaged.
    ByText<std::optional<KnownPlacement>> placements;
};

struct HostRank {
    int rank;
    int local;  // -1 if unknown.
    int pid;
    const KnownPlacement* known;

    auto operator<=>(const HostRank&) const = default;
};

struct Host {
    std::string name;
    int expected = 0;
    std::vector<HostRank> ranks;
    bool mixed = false;  // Its lines come from several launches.
};

/// The ranks whose number, in the job or on the host, stands on the lines of two processes.
std::vector<int> repeated_ranks(const Host& host) {
    std::map<int, int> in_job;
    std::map<int, int> on_host;
    for (const auto& rank : host.ranks) {
        ++in_job[rank.rank];
        if (rank.local >= 0) ++on_host[rank.local];
    }
    const auto is_repeated = [&](const HostRank& rank) { return in_job[rank.rank] > 1 || on_host[rank.local] > 1; };
    return transformed(filtered(host.ranks, is_repeated), &HostRank::rank);
}

/// What the host's job has between all its ranks, whose own cgroups may each allow only a part.
Node merged_node(const Host& host, const CpuSet& reserved) {
    Node node = *host.ranks.front().known->node;
    for (const auto& rank : host.ranks) {
        const auto& other = *rank.known->node;
        if (&other == host.ranks.front().known->node) continue;
        if (other.cpus() != node.cpus() || other.cards.size() != node.cards.size())
            refuse("the reports from host {} describe different nodes; audit one launch at a time", shown(host.name));
        node.allowed_cpus |= other.allowed_cpus;
        for (std::size_t i = 0; i < node.cards.size(); ++i) {
            auto& card = node.cards[i];
            card.access = std::min(card.access, other.cards[i].access);
            for (std::size_t part = 0; part < other.cards[i].parts.size(); ++part) {
                if (part == card.parts.size()) card.parts.push_back(other.cards[i].parts[part]);
                card.parts[part].access = std::min(card.parts[part].access, other.cards[i].parts[part].access);
            }
        }
    }
    node.allowed_cpus -= node.whole_cores(reserved);
    return node;
}

std::vector<Placement> host_placements(const Host& host, bool number_by_place) {
    std::vector<Placement> placements;
    for (const auto& rank : host.ranks) {
        const int number = number_by_place ? count_of(placements) : rank.rank;
        placements.emplace_back(rank.known->placement).rank = number;
    }
    return placements;
}

/// Lines of several launches say nothing of which ranks ran side by side.
Verdict judge_host(const Host& host, const CpuSet& reserved, bool number_by_place, bool complete) {
    const auto node = merged_node(host, reserved);
    const auto placements = host_placements(host, number_by_place);
    if (!host.mixed) return audit(node, placements, complete);
    Inquiry inquiry(node, placements);
    inquiry.one_launch = false;
    check_each_rank(inquiry);
    inquiry.verdict.not_judged.emplace_back("sharing between ranks");
    return inquiry.close();
}

template <class Items>
void add_new(Items& items, const Items& more) {
    // Notes name CPUs and devices, so unlike hosts could give any number of them.
    constexpr std::size_t most = 16;
    for (const auto& item : more)
        if (items.size() < most && !holds(items, item)) items.push_back(item);
}

}  // namespace detail

using namespace detail;

struct JobAudit::State {
    CpuSet reserved;
    ByText<KnownNode> nodes;
    std::size_t distinct_bytes = 0;
    ByText<Host*> host_named;
    std::deque<Host> hosts;
    std::map<std::tuple<std::vector<const KnownPlacement*>, bool, bool>, Verdict> verdicts;
    std::vector<bool> world_seen;
    int world_size = 0;
    int lines = 0;
    int damaged = 0;

    template <class Value, class Make>
    Value& intern(ByText<Value>& known, std::string_view text, Make make) {
        if (const auto found = known.find(text); found != known.end()) return found->second;
        // A parsed node takes up to some ten times its text.
        distinct_bytes += text.size();
        if (distinct_bytes > 4 * limits::file_bytes)
            refuse(
                "the reports hold more than {} MiB of distinct descriptions, which is the limit; audit fewer hosts at "
                "once",
                4 * limits::file_bytes >> 20);
        return known.emplace(text, make()).first->second;
    }

    const KnownPlacement* known_placement(const ReportText& text) {
        auto& known = intern(nodes, text.node, [&] {
            try {
                KnownNode fresh{from_snapshot(text.node), {}};
                distinct_bytes += fresh.node->cores.size() * (fresh.node->cpus().last() / 64 + 8);
                return fresh;
            } catch (const Error&) {
                return KnownNode{};
            }
        });
        if (!known.node) return nullptr;
        const auto& placement = intern(known.placements, text.placement, [&]() -> std::optional<KnownPlacement> {
            auto parsed = parse_placement(*known.node, text.placement);
            return parsed ? std::optional(KnownPlacement{&*known.node, std::move(*parsed)}) : std::nullopt;
        });
        return placement ? &*placement : nullptr;
    }

    void read_report(std::string_view line) {
        const auto text = split_report(line);
        const auto* known = text ? known_placement(*text) : nullptr;
        if (known == nullptr) {
            ++damaged;
            return;
        }
        ++lines;
        if (lines > limits::ranks_per_job) refuse("there are more reports than the limit of {}", limits::ranks_per_job);
        const auto& report = text->report;
        auto& host = *intern(host_named, report.host, [&] { return &hosts.emplace_back(Host{report.host, 0, {}}); });
        if (host.ranks.size() == limits::ranks_per_node)
            refuse("host {} has more reports than the limit of {} ranks on a node", shown(host.name),
                   limits::ranks_per_node);
        host.expected = std::max(host.expected, report.local_size.value_or(0));
        host.ranks.push_back({report.rank.value_or(report.local_rank.value_or(count_of(host.ranks))),
                              report.local_rank.value_or(-1), report.pid, known});
        if (!report.rank || !report.size) return;
        world_size = std::max(world_size, *report.size);
        if (*report.rank >= count_of(world_seen)) world_seen.resize(*report.rank + 1);
        world_seen[*report.rank] = true;
    }

    void count_missing(JobVerdict& verdict) {
        world_seen.resize(world_size);
        auto missing = indices_where(world_size, [&](int rank) { return !world_seen[rank]; });
        for (auto& host : hosts) {
            // The same line twice, as in a log that was appended to itself, is one rank.
            sort_unique(host.ranks);
            verdict.ranks += count_of(host.ranks);
            verdict.missing_ranks += std::max(0, host.expected - count_of(host.ranks));
        }
        verdict.missing_ranks = std::max(verdict.missing_ranks, count_of(missing));
        constexpr std::size_t most_listed = 1 << 18;
        missing.resize(std::min(missing.size(), most_listed));
        if (damaged > 0)
            verdict.findings.push_back(
                {"damaged_lines",
                 fmt::format("{} damaged and not judged",
                             damaged == 1 ? "1 report line is" : fmt::format("{} report lines are", damaged)),
                 "have the launcher keep lines whole, or write a file for each rank and audit those"});
        if (verdict.missing_ranks > 0)
            verdict.findings.push_back(
                {"missing_ranks", fmt::format("no report came from {}", counted(verdict.missing_ranks, "rank")),
                 "check that every rank ran `tilebind report` and that all output reached the audit", "", missing});
    }

    void find_repeats(JobVerdict& verdict) {
        Finding finding{"repeated_ranks", "", "audit the output of one launch at a time"};
        for (auto& host : hosts) {
            const auto repeated = repeated_ranks(host);
            host.mixed = !repeated.empty();
            if (!host.mixed) continue;
            if (finding.hosts.empty())
                finding.message = fmt::format(
                    "on {}, rank {} is numbered like another process, so the lines come from several launches",
                    printable(host.name), repeated.front());
            finding.hosts.push_back(host.name);
            append(finding.ranks, repeated);
        }
        if (!finding.hosts.empty()) verdict.findings.push_back(std::move(finding));
    }

    /// A host's verdict, with each rank given as its place among the host's ranks.
    const Verdict& verdict_by_place(const Host& host, bool complete) {
        const auto [known, fresh] =
            verdicts.try_emplace({transformed(host.ranks, &HostRank::known), complete, host.mixed});
        if (fresh) known->second = judge_host(host, reserved, true, complete);
        return known->second;
    }
};

JobAudit::JobAudit(CpuSet reserved) : state_(std::make_unique<State>()) { state_->reserved = std::move(reserved); }
JobAudit::~JobAudit() = default;

void JobAudit::read_line(std::string_view line) {
    auto start = find_report(line);
    if (start == std::string_view::npos && is_report_fragment(line)) ++state_->damaged;
    // A launcher that loses a newline puts two reports on one line.
    while (start != std::string_view::npos) {
        line.remove_prefix(start);
        const auto next = find_report(line.substr(1));
        start = next == std::string_view::npos ? next : next + 1;
        state_->read_report(line.substr(0, start));
    }
}

JobVerdict JobAudit::finish() {
    auto& state = *state_;
    if (state.hosts.empty())
        refuse(
            "the input holds no whole report line ({} damaged); pipe in `mpiexec ... tilebind report`, or give "
            "--cpu-bind and --gpu-bind",
            state.damaged);
    JobVerdict verdict;
    verdict.hosts = count_of(state.hosts);
    verdict.damaged_lines = state.damaged;
    state.count_missing(verdict);
    state.find_repeats(verdict);
    std::ranges::sort(state.hosts, {}, [](const Host& host) { return std::tie(host.ranks.front().rank, host.name); });
    const auto is_complete = [&](const Host& host) {
        return host.expected > 0 ? count_of(host.ranks) >= host.expected : verdict.missing_ranks + state.damaged == 0;
    };
    const auto in_words = [&](const Host& host) {
        return judge_host(host, state.reserved, false, is_complete(host)).findings;
    };

    const Host* sample = nullptr;
    for (const auto& host : state.hosts) {
        const auto& judged = state.verdict_by_place(host, is_complete(host));
        add_new(verdict.notes, judged.notes);
        add_new(verdict.not_judged, judged.not_judged);
        for (std::size_t i = 0; i < judged.findings.size(); ++i) {
            if (sample == nullptr) sample = &host;
            auto group = std::ranges::find(verdict.findings, judged.findings[i].kind, &Finding::kind);
            if (group == verdict.findings.end()) {
                group = verdict.findings.insert(group, in_words(host).at(i));
                group->message = fmt::format("on {}, {}", printable(host.name), group->message);
                group->ranks.clear();
            }
            group->hosts.push_back(host.name);
            for (const int place : judged.findings[i].ranks) group->ranks.push_back(host.ranks[place].rank);
        }
    }
    for (auto& finding : verdict.findings) sort_unique(finding.ranks);

    if (sample == nullptr) sample = &state.hosts.front();
    verdict.sample_host = sample->name;
    verdict.sample_node = merged_node(*sample, state.reserved);
    verdict.sample_placements = host_placements(*sample, false);
    verdict.sample_findings = in_words(*sample);
    return verdict;
}

}  // namespace tilebind
