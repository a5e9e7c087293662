#include "plan/numbering.hpp"

#include <tuple>

#include "base/text.hpp"
#include "view/mask_writer.hpp"

namespace tilebind {
namespace {

/// The place of a leaf in its runtime's list, if no mask can change that.
std::optional<int> fixed_place(const Node& node, const View& inherited, const Bundle& bundle) {
    if (bundle.leaves.empty() || MaskWriter::can_order(node.card(bundle.leaves[0]).vendor)) return std::nullopt;
    int place = 0;
    for (const auto& root : inherited.devices)
        for (const auto leaf : root.leaves) {
            if (leaf == bundle.leaves[0]) return place;
            ++place;
        }
    return place;
}

}  // namespace

Layout numbered(const Node& node, const View& inherited, const Request& request, Layout layout) {
    std::vector<std::tuple<int, int, int>> order;  // Turn, place, seat.
    order.reserve(layout.seats.size());
    for (const auto& seat : layout.seats) {
        const auto& bundle = layout.bundles[seat.bundle];
        const int place = request.order == Order::device ? 0 : (request.keep_cpus ? bundle.local : seat.cpus).first();
        order.emplace_back(0,
                           request.see == See::by_rank ? fixed_place(node, inherited, bundle).value_or(place) : place,
                           count_of(order));
    }
    std::sort(order.begin(), order.end());
    if (request.order == Order::round_robin) {
        std::vector<int> turns(layout.bundles.size());
        std::vector<int> first_place(layout.bundles.size());
        for (int at = 0; at < count_of(order); ++at) {
            auto& [turn, place, index] = order[at];
            const int bundle = layout.seats[index].bundle;
            turn = turns[bundle]++;
            if (turn == 0) first_place[bundle] = at;
            place = first_place[bundle];
        }
        std::sort(order.begin(), order.end());
    }
    std::vector<Seat> seats(order.size());
    std::vector<int> seated(layout.groups.size());
    for (const auto& [turn, place, index] : order) {
        const int group = layout.seats[index].group;
        seats[layout.groups[group].ranks[seated[group]++]] = std::move(layout.seats[index]);
    }
    layout.seats = std::move(seats);
    return layout;
}

}  // namespace tilebind
