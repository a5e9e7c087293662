// --fill for devices. A card, a package and a socket each stay with one rank, unless there are too many ranks for that,
// or dividing a card or package gives the ranks of its socket equal shares.
#include "place/fill.hpp"

#include <map>
#include <set>

#include "base/lists.hpp"
#include "node/locality.hpp"

namespace tilebind {
namespace {

/// The domains that hold a device, outermost first: the node, its socket, package, card and part, and itself.
using Domains = std::array<int, 6>;
constexpr int package_level = 2;
constexpr int device_level = 5;

/// By card, the first of its package. That is two cards which are each other's one fastest link, as an MI250X's dies
/// are. Some drivers give all links one speed, and then it is two that have a NUMA node to themselves.
std::vector<int> packages_of(const Node& node, const std::vector<std::size_t>& homes) {
    std::vector<std::uint64_t> fastest(node.cards.size());
    std::vector<int> peer(node.cards.size(), -1);
    for (const auto& link : node.links)
        for (const auto& [card, other] : {std::pair(link.from.card, link.to.card), {link.to.card, link.from.card}}) {
            if (link.bandwidth > fastest[card]) peer[card] = other;
            if (link.bandwidth == fastest[card] && peer[card] != other) peer[card] = -1;
            fastest[card] = std::max(fastest[card], link.bandwidth);
        }
    std::map<std::size_t, std::vector<int>> at_home;
    for (int card = 0; card < count_of(homes); ++card) at_home[homes[card]].push_back(card);
    for (const auto& [home, cards] : at_home)
        if (cards.size() == 2 && peer[cards[0]] < 0 && peer[cards[1]] < 0) {
            peer[cards[0]] = cards[1];
            peer[cards[1]] = cards[0];
        }
    std::vector<int> packages(peer.size());
    for (int card = 0; card < count_of(peer); ++card)
        packages[card] = peer[card] >= 0 && peer[peer[card]] == card ? std::min(card, peer[card]) : card;
    return packages;
}

class DeviceFiller {
  public:
    DeviceFiller(const Node& node, const Layout& layout) : node_(node), layout_(layout) {
        for (const auto& card : node.cards) {
            const auto is_local = [&](const Core& core) { return core.cpus.intersects(card.cpus); };
            const auto is_home = [&](const Memory& memory) { return is_home_of(memory, card.cpus); };
            sockets_.push_back(std::ranges::find_if(node.cores, is_local)->socket);
            homes_.push_back(std::ranges::find_if(node.memories, is_home) - node.memories.begin());
        }
        packages_ = packages_of(node, homes_);
        for (int slot = 0; slot < count_of(layout.slots); ++slot) {
            const auto& own = sets_.emplace_back(layout.devices_of(slot));
            used_.insert(own.devices.begin(), own.devices.end());
            if (layout.group_of(slot).request->fill && can_join(own)) takers_.push_back(slot);
        }
    }

    /// Each slot's devices, in no order.
    std::vector<DeviceSet> fill() {
        move_to_idle_packages();
        for (int reach = device_level - 1; reach >= 0; --reach) {
            std::map<Domains, std::vector<int>> domains;
            for (const int slot : takers_) domains[domain_of(sets_[slot], reach)].push_back(slot);
            const auto idle_units = idle_by_domain(reach);
            for (const auto& [domain, slots] : domains) {
                if (!idle_units.contains(domain)) continue;
                auto blocks = blocks_of(idle_units.at(domain), unshared_level(slots, reach + 1));
                const auto divided = reach > 0 ? take_evenly_divisible(blocks, count_of(slots)) : UnitsByGroup{};
                hand_out(std::move(blocks), slots);
                hand_out(blocks_of(divided, device_level), slots);
            }
        }
        return std::move(sets_);
    }

  private:
    using Units = std::vector<const DeviceSet*>;
    using UnitsByGroup = std::map<int, Units>;
    using BlocksByGroup = std::map<int, std::map<Domains, Units>>;
    using Gap = std::pair<int, int>;

    struct Offer {
        Gap gap;
        int slot = 0;
        Units* block = nullptr;
    };

    /// CUDA shows a process one MIG instance and nothing beside it.
    [[nodiscard]] bool can_join(const DeviceSet& device_set) const {
        if (device_set.devices.empty()) return false;
        const auto leaf = device_set.leaves.front();
        return leaf.part < 0 || node_.card(leaf).parts[leaf.part].kind != PartKind::mig;
    }

    [[nodiscard]] bool is_idle(const DeviceSet& unit) const {
        return can_join(unit) && std::ranges::none_of(unit.devices, [&](DeviceId device) {
                   const auto next = used_.lower_bound(device);
                   return (next != used_.end() && device.contains(*next)) || used_.contains(device.whole_card()) ||
                          used_.contains(device.without_slice());
               });
    }

    [[nodiscard]] Domains domain_of(const DeviceSet& device_set, int level) const {
        const auto device = device_set.devices.front();
        Domains domains{0, sockets_[device.card], packages_[device.card], device.card, device.part, device.slice};
        std::fill(domains.begin() + level + 1, domains.end(), 0);
        return domains;
    }

    /// The lesser is the nearer: by NUMA distance, then by the bridges in common.
    [[nodiscard]] Gap gap(const DeviceSet& a, const DeviceSet& b) const {
        const int from = a.devices.front().card;
        const int to = b.devices.front().card;
        const auto& here = node_.cards[from].bridges;
        const auto& there = node_.cards[to].bridges;
        const auto common = std::ranges::mismatch(here, there).in1 - here.begin();
        const bool is_tabled = std::max(homes_[from], homes_[to]) < node_.memories.size() &&
                               !node_.memories[homes_[from]].distances.empty();
        const int apart = is_tabled ? node_.memories[homes_[from]].distances[homes_[to]] : furthest_in_socket;
        return {homes_[from] == homes_[to] ? 0 : apart, -static_cast<int>(common)};
    }

    /// An ordinary plan does not read links, so it can put two ranks in one package beside an idle one.
    void move_to_idle_packages() {
        std::map<Domains, int> ranks;
        for (const int slot : takers_) ++ranks[domain_of(sets_[slot], package_level)];
        const std::set all(packages_.begin(), packages_.end());
        for (const int slot : takers_) {
            if (ranks.size() >= all.size()) return;
            auto& own = sets_[slot];
            const auto& group = layout_.groups[layout_.slots[slot].group];
            if (ranks[domain_of(own, package_level)] < 2 || !group.own.devices.empty()) continue;
            const auto idle = std::ranges::find_if(group.units, [&](const DeviceSet& unit) {
                return !ranks.contains(domain_of(unit, package_level)) && unit.local == own.local && is_idle(unit);
            });
            if (idle == group.units.end()) continue;
            --ranks[domain_of(own, package_level)];
            for (const auto device : own.devices) used_.erase(device);
            own = *idle;
            ++ranks[domain_of(own, package_level)];
            used_.insert(own.devices.begin(), own.devices.end());
        }
    }

    [[nodiscard]] std::map<Domains, UnitsByGroup> idle_by_domain(int level) const {
        std::map<Domains, UnitsByGroup> idle;
        for (int group = 0; group < count_of(layout_.groups); ++group)
            for (const auto& unit : layout_.groups[group].units)
                if (is_idle(unit)) idle[domain_of(unit, level)][group].push_back(&unit);
        return idle;
    }

    /// The first level at which each of the ranks is alone. Keeping wider domains whole would only skew their shares.
    [[nodiscard]] int unshared_level(const std::vector<int>& slots, int level) const {
        for (; level < device_level; ++level) {
            std::set<Domains> held;
            const auto is_alone = [&](int slot) { return held.insert(domain_of(sets_[slot], level)).second; };
            if (std::ranges::all_of(slots, is_alone)) break;
        }
        return level;
    }

    [[nodiscard]] BlocksByGroup blocks_of(const UnitsByGroup& idle, int level) const {
        BlocksByGroup blocks;
        for (const auto& [group, units] : idle)
            for (const auto* unit : units) blocks[group][domain_of(*unit, level)].push_back(unit);
        return blocks;
    }

    /// Removes the blocks that are too few for a last round, if their devices are enough for all ranks alike.
    static UnitsByGroup take_evenly_divisible(BlocksByGroup& blocks, int ranks) {
        UnitsByGroup taken;
        for (auto& [group, own] : blocks) {
            const auto first = std::prev(own.end(), count_of(own) % ranks);
            Units units;
            for (auto block = first; block != own.end(); ++block) append(units, block->second);
            if (count_of(units) % ranks != 0) continue;
            own.erase(first, own.end());
            taken[group] = std::move(units);
        }
        return taken;
    }

    /// In each round the ranks with the fewest devices take one block each, the nearest pairs first.
    void hand_out(BlocksByGroup blocks, const std::vector<int>& slots) {
        std::vector<Offer> offers;
        for (const int slot : slots)
            for (auto& [domain, block] : blocks[layout_.slots[slot].group])
                offers.push_back({gap(sets_[slot], *block.front()), slot, &block});
        std::ranges::stable_sort(offers, {}, &Offer::gap);
        const auto load = [&](const Offer& offer) { return sets_[offer.slot].devices.size(); };
        while (!offers.empty()) {
            const auto least = load(std::ranges::min(offers, {}, load));
            for (const auto& offer : offers)
                if (load(offer) == least) take(offer.slot, std::exchange(*offer.block, {}));
            std::erase_if(offers, [](const Offer& offer) { return offer.block->empty(); });
        }
    }

    void take(int slot, const Units& block) {
        for (const auto* unit : block) {
            if (!is_idle(*unit)) continue;  // Another group has taken it.
            merge_into(sets_[slot], *unit);
            used_.insert(unit->devices.begin(), unit->devices.end());
        }
    }

    const Node& node_;
    const Layout& layout_;
    std::vector<int> packages_;
    std::vector<int> sockets_;
    std::vector<std::size_t> homes_;  // By card: its index into Node::memories, or past the end.
    std::vector<DeviceSet> sets_;
    std::vector<int> takers_;
    std::set<DeviceId> used_;
};

}  // namespace

Layout with_idle_devices(const Node& node, Layout layout) {
    auto grown = DeviceFiller(node, layout).fill();
    for (std::size_t slot = 0; slot < grown.size(); ++slot) {
        if (grown[slot].devices == layout.devices_of(slot).devices) continue;
        sort_unique(grown[slot].devices);
        sort_unique(grown[slot].leaves);
        layout.slots[slot].device_set = count_of(layout.device_sets);
        layout.device_sets.push_back(std::move(grown[slot]));
    }
    return layout;
}

}  // namespace tilebind
