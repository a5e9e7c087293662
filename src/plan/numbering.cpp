#include "plan/numbering.hpp"

#include "base/text.hpp"

namespace tilebind {

Layout numbered(const Request& request, Layout layout) {
    std::vector<std::pair<int, int>> order;
    order.reserve(layout.seats.size());
    for (const auto& seat : layout.seats) {
        const auto& cpus = request.keep_cpus ? layout.bundles[seat.bundle].local : seat.cpus;
        order.emplace_back(request.order == Order::device ? 0 : cpus.first(), count_of(order));
    }
    std::sort(order.begin(), order.end());
    std::vector<Seat> seats(order.size());
    std::vector<int> seated(layout.groups.size());
    for (const auto& [key, index] : order) {
        const int group = layout.seats[index].group;
        seats[layout.groups[group].ranks[seated[group]++]] = std::move(layout.seats[index]);
    }
    layout.seats = std::move(seats);
    return layout;
}

}  // namespace tilebind
