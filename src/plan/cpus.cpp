#include "plan/cpus.hpp"

#include "base/text.hpp"
#include "plan/fill.hpp"

namespace tilebind {
namespace {

/// Seats that divide one set of CPUs.
struct Table {
    CpuSet cpus;
    CpuSet worker_cpus;
    std::vector<int> seats;
};

/// A core that several tables may use goes to the one that has fewest for each seat so far.
void settle_overlaps(const Node& node, std::vector<Table>& tables) {
    std::vector<CpuSet> settled(tables.size());
    std::vector<double> cores_each(tables.size());
    for (const bool contested : {false, true})
        for (const auto& core : node.cores) {
            std::vector<int> rivals;
            for (int table = 0; table < count_of(tables); ++table)
                if (tables[table].cpus.intersects(core.cpus)) rivals.push_back(table);
            if ((rivals.size() > 1) != contested) continue;
            std::stable_sort(rivals.begin(), rivals.end(), [&](int a, int b) { return cores_each[a] < cores_each[b]; });
            CpuSet given;
            for (const int table : rivals) {
                const auto own = tables[table].cpus & core.cpus;
                if (own.intersects(given)) continue;
                given |= own;
                settled[table] |= own;
                cores_each[table] += 1.0 / count_of(tables[table].seats);
            }
        }
    for (std::size_t table = 0; table < tables.size(); ++table)
        if (!settled[table].empty()) tables[table].cpus = std::move(settled[table]);
}

std::vector<Table> tables_of(const Node& node, const Layout& layout) {
    std::vector<Table> tables;
    std::vector<int> table_of_group;
    for (const auto& group : layout.groups) {
        const auto same =
            std::find_if(tables.begin(), tables.end(), [&](const Table& table) { return table.cpus == group.cpus; });
        table_of_group.push_back(static_cast<int>(same - tables.begin()));
        if (same == tables.end()) tables.push_back({group.cpus, group.worker_cpus, {}});
    }
    for (int seat = 0; seat < count_of(layout.seats); ++seat)
        tables[table_of_group[layout.seats[seat].group]].seats.push_back(seat);
    if (tables.size() > 1) settle_overlaps(node, tables);
    return tables;
}

/// The claims' ranks count along `seats`.
std::vector<CoreClaim> claims_at(const Node& node, const Request& request, const Layout& layout,
                                 const std::vector<int>& seats) {
    std::vector<CoreClaim> claims;
    for (int at = 0; at < count_of(seats); ++at) {
        const auto& seat = layout.seats[seats[at]];
        const auto& group = layout.groups[seat.group];
        const auto& bundle = layout.bundles[seat.bundle];
        const auto& local = group.keeps_cores ? group.cpus : bundle.local;
        if (claims.empty() || claims.back().local != local) {
            auto& sides = claims.emplace_back(CoreClaim{local, {}}).sides;
            // A few cores for devices that lie apart come from beside each of them.
            for (const auto leaf : request.cores_per_rank ? bundle.leaves : std::vector<DeviceId>{})
                if (const auto& side = node.card(leaf).cpus; side != local && !holds(sides, side))
                    sides.push_back(side);
        }
        claims.back().ranks.push_back(at);
    }
    return claims;
}

/// The `nth` usable hardware thread of a core, counting round.
int thread_of(const Core& core, const CpuSet& usable, int nth = 0) {
    for (int cpu = core.cpus.first();; cpu = core.cpus.next(cpu))
        if (cpu >= 0 && usable.contains(cpu) && nth-- == 0) return cpu;
}

/// The cores of one table's seats.
class TableDivision {
  public:
    TableDivision(const Node& node, const Request& request, const Layout& layout, const Table& table)
        : node_(node),
          request_(request),
          usable_(table.cpus),
          workers_(request.ccl_cpus ? 0 : request.ccl_workers),
          seats_(table.seats) {
        const auto small = std::stable_partition(
            seats_.begin(), seats_.end(), [&](int seat) { return !layout.groups[layout.seats[seat].group].cpu_only; });
        const std::vector large(seats_.begin(), small);
        const int small_cores = request.cpu_only_cores.value_or(1) + workers_;
        const int spare = static_cast<int>(seats_.end() - small) * small_cores;
        const int most_each = large.empty() ? 1
                              : spare == 0  ? count_of(node.cores)
                                            : (core_count(node, usable_) - spare) / count_of(large);
        const bool all_fit = spare == 0 || (most_each > 0 && core_count(node, usable_) >= spare);
        if (!all_fit && (request.cpu_only_cores || request.cores_per_rank))
            refuse("CPUs {} hold {}, too few for {} with {} and a core for each other rank; ask for fewer",
                   usable_.list(), counted(core_count(node, usable_), "core"),
                   counted(seats_.end() - small, "CPU-only rank"), counted(small_cores, "core"));
        const auto claims = claims_at(node, request, layout, all_fit ? large : seats_);
        if (!claims.empty()) divide(claims, all_fit && spare > 0 ? std::optional(most_each) : std::nullopt);
        const auto set_aside = all_fit ? take_last_free(spare) : std::vector<int>{};
        if (request.fill && !claims.empty() && !shares_.shared) {
            auto rest = usable_;
            for (const int core : set_aside) rest -= node.cores[core].cpus;
            add_idle_cores(node, rest, claims, shares_.cores);
        }
        for (auto next = set_aside.begin(); next != set_aside.end(); next += small_cores)
            shares_.cores.emplace_back(next, next + small_cores);
    }

    [[nodiscard]] const CoreShares& shares() const { return shares_; }
    /// 0 where cores are shared.
    [[nodiscard]] std::optional<int> cores_each() const { return cores_each_; }

    void hand_out(std::vector<Seat>& seats) const {
        std::vector<int> users(node_.cores.size());
        for (int at = 0; at < count_of(seats_); ++at) {
            const auto& cores = shares_.cores[at];
            auto& seat = seats[seats_[at]];
            for (int i = 0; i < count_of(cores); ++i) {
                const auto& core = node_.cores[cores[i]];
                if (i >= count_of(cores) - workers_)
                    seat.ccl_cpus.insert(thread_of(core, usable_));
                else if (request_.smt && !shares_.shared)
                    seat.cpus |= core.cpus & usable_;
                else
                    seat.cpus.insert(thread_of(core, usable_, users[cores[i]]++));
            }
        }
    }

  private:
    void divide(const std::vector<CoreClaim>& claims, std::optional<int> at_most) {
        const auto typed = request_.cores_per_rank ? std::optional(*request_.cores_per_rank + workers_) : std::nullopt;
        auto divided = divide_cores(node_, usable_, claims, typed);
        if (divided && at_most && count_of(divided->cores[0]) > *at_most)
            divided = typed ? std::nullopt : divide_cores(node_, usable_, claims, at_most);
        if (!divided || (workers_ > 0 && (divided->shared || count_of(divided->cores[0]) <= workers_)))
            refuse("{} with {}{} do not fit: CPUs {} hold {} for each. Ask for fewer", counted(seats_.size(), "rank"),
                   typed ? fmt::format("--cores-per-rank {}", *typed - workers_) : "one core",
                   workers_ > 0 ? fmt::format(" and --ccl-workers {}", workers_) : "", usable_.list(),
                   counted(at_most.value_or(core_count(node_, usable_) / count_of(seats_)), "core"));
        shares_ = std::move(*divided);
        cores_each_ = shares_.shared ? 0 : count_of(shares_.cores[0]);
    }

    [[nodiscard]] std::vector<int> take_last_free(int count) const {
        std::vector<int> free;
        for (int core = count_of(node_.cores) - 1; count_of(free) < count; --core) {
            const auto has_it = [&](const std::vector<int>& own) { return holds(own, core); };
            if (node_.cores[core].cpus.intersects(usable_) &&
                std::none_of(shares_.cores.begin(), shares_.cores.end(), has_it))
                free.insert(free.begin(), core);
        }
        return free;
    }

    const Node& node_;
    const Request& request_;
    const CpuSet& usable_;
    int workers_;
    std::vector<int> seats_;  // The CPU-only ones last.
    CoreShares shares_;
    std::optional<int> cores_each_;
};

void note_cores(const CoreShares& shares, Notes& notes) {
    const auto note = [&](bool applies, const char* text) {
        if (applies && !holds(notes, text)) notes.emplace_back(text);
    };
    note(shares.shared, "there are more ranks than cores, so some ranks share a core");
    note(shares.far, "too few of this job's cores are local to its devices, so the nearest others are used");
    note(
        shares.of_two_kinds,
        "this job has performance and efficiency cores, and every rank gets as many of each kind; --cpus keeps to one");
    note(shares.unlike,
         "there are too few performance and efficiency cores for all ranks to get the same kinds, so some will be "
         "slower; --cpus keeps to one");
}

void give_listed_workers(const Node& node, const Request& request, const Table& table, CpuSet& taken, Layout& layout) {
    const auto usable = table.worker_cpus - taken;
    const int workers = workers_per_rank(request);
    const auto divided =
        usable.empty() ? std::nullopt
                       : CoreDivider(node, usable, claims_at(node, request, layout, table.seats)).exactly(workers);
    if (!divided)
        refuse("--ccl-cpus {} lacks {} for each of {}; list more", request.ccl_cpus.value_or(usable).list(),
               counted(workers, "free core"), counted(table.seats.size(), "rank"));
    for (int at = 0; at < count_of(table.seats); ++at)
        for (const int core : divided->cores[at]) {
            layout.seats[table.seats[at]].ccl_cpus.insert(thread_of(node.cores[core], usable));
            taken |= node.cores[core].cpus;
        }
    if (divided->far)
        layout.notes.emplace_back("too few of --ccl-cpus are near the ranks' devices, so some workers are far");
}

}  // namespace

int workers_per_rank(const Request& request) { return std::max(request.ccl_workers, request.ccl_cpus ? 1 : 0); }

Layout with_cpus(const Node& node, const Request& request, Layout layout) {
    layout.fewest_cores = count_of(node.cores);
    CpuSet worker_cores;
    for (const auto& table : tables_of(node, layout)) {
        if (!request.keep_cpus) {
            const TableDivision division(node, request, layout, table);
            division.hand_out(layout.seats);
            note_cores(division.shares(), layout.notes);
            layout.fewest_cores = std::min(layout.fewest_cores, division.cores_each().value_or(layout.fewest_cores));
            layout.far = layout.far || division.shares().far;
        }
        if (request.ccl_cpus) give_listed_workers(node, request, table, worker_cores, layout);
    }
    return layout;
}

}  // namespace tilebind
