// Faults of GPUs, and of any PCIe link.
#include "base/text.hpp"
#include "health/health_parts.hpp"
#include "node/max_series.hpp"

namespace tilebind {
namespace {

std::string card_title(const Node& node, int index) {
    return with_address(fmt::format("gpu{}", index), node.cards[index].pci);
}

int devices_on(const Card& card) { return std::max(1, count_of(card.parts)); }

/// AMD's partitions are a mode that only a reference can prescribe, and MIG instances come and go with jobs.
int expected_devices(const Card& card, const Card* expected) {
    if (card.vendor == Vendor::nvidia) return 1;
    if (expected != nullptr) return devices_on(*expected);
    return card.is_max_series() ? max_series_tiles(card.device_id) : 1;
}

void check_card(const Node& node, int index, const Card* expected, Health& health) {
    const auto& card = node.cards[index];
    const auto title = card_title(node, index);
    const auto report = [&](const char* kind, std::string message, const char* fix) {
        health.findings.push_back({kind, std::move(message), fix});
        health.findings.back().devices = {DeviceId{index}};
    };
    const bool may_lack_driver = expected != nullptr ? expected->access == Access::no_driver : card.integrated;
    if (card.access == Access::no_driver) {
        if (!may_lack_driver) report("no_driver", title + " has no driver", "load it, and read dmesg if that fails");
    } else if (const int wanted = expected_devices(card, expected); devices_on(card) < wanted) {
        report("missing_tile",
               fmt::format("{} has {} of {} {}", title, devices_on(card), wanted,
                           card.vendor == Vendor::intel ? "tiles" : "partitions"),
               card.vendor == Vendor::intel ? "reset the card, and read dmesg" : "set its compute partition mode");
    }
    if (!card.integrated)
        check_link(title, card.pcie, expected != nullptr ? &expected->pcie : nullptr, card.is_max_series(), health);
}

/// The link's own limit or the reference's figure, whichever is more. A reference that falls short too is built so.
int due(const PcieLink& link, const PcieLink* expected, int PcieLink::*figure, int PcieLink::*limit) {
    if (expected == nullptr || expected->*figure == 0) return link.*limit;
    return expected->*figure < expected->*limit ? expected->*figure : std::max(expected->*figure, link.*limit);
}

PcieLink under_load(PcieLink link) {
    link.width = std::max(link.width, link.busy_width);
    return link;
}

}  // namespace

std::string with_address(const std::string& name, const std::string& pci) {
    return pci.empty() ? printable(name) : fmt::format("{} at {}", printable(name), pci);
}

void check_link(const std::string& owner, const PcieLink& link, const PcieLink* expected, bool keeps_speed,
                Health& health) {
    std::vector<std::string> losses;
    const auto busy = under_load(link);
    const auto expected_busy = under_load(expected != nullptr ? *expected : PcieLink{});
    if (const int width = due(busy, &expected_busy, &PcieLink::width, &PcieLink::max_width);
        busy.width > 0 && busy.width < width)
        losses.push_back(fmt::format("{} of {} lanes", busy.width, width));
    // Other GPUs slow their link while they idle, so only its limit tells.
    const auto figure = keeps_speed ? &PcieLink::speed : &PcieLink::max_speed;
    if (const int speed = due(link, expected, figure, &PcieLink::max_speed); link.*figure > 0 && link.*figure < speed)
        losses.push_back(fmt::format("{:g} of {:g} GT/s", link.*figure / 1000.0, speed / 1000.0));
    // All that hwloc's XML records.
    if (const int bandwidth = expected != nullptr ? expected->bandwidth : 0;
        losses.empty() && keeps_speed && link.bandwidth > 0 && link.bandwidth < 0.75 * bandwidth)
        losses.push_back(fmt::format("{:.1f} of {:.1f} GB/s", link.bandwidth / 1000.0, bandwidth / 1000.0));
    if (!losses.empty())
        health.findings.push_back({"degraded_link",
                                   fmt::format("the PCIe link of {} has {}", owner, fmt::join(losses, " and ")),
                                   "reboot, and reseat the card if that does not help"});
    else if (link.width < busy.width)
        health.notes.push_back(fmt::format("the PCIe link of {} uses {} of {} lanes, as an idle GPU's may", owner,
                                           link.width, busy.width));
    else if (!keeps_speed && link.speed > 0 && link.speed < link.max_speed)
        health.notes.push_back(fmt::format("the PCIe link of {} runs at {:g} of {:g} GT/s, as an idle GPU's may", owner,
                                           link.speed / 1000.0, link.max_speed / 1000.0));
}

void check_cards(const Node& node, const Node* reference, Health& health) {
    const Node nothing;
    const auto& wanted = reference != nullptr ? *reference : nothing;
    const auto alike = [](const Card& a, const Card& b) {
        return a.vendor == b.vendor && a.integrated == b.integrated;
    };
    const auto pairing =
        pair_up<Card>(node.cards, wanted.cards,
                      {[&](const Card& a, const Card& b) { return alike(a, b) && !a.pci.empty() && a.pci == b.pci; },
                       [&](const Card& a, const Card& b) { return alike(a, b) && a.cpus.intersects(b.cpus); }, alike});
    for (const int index : pairing.missing)
        health.findings.push_back({"missing_card",
                                   fmt::format("the reference's {} is missing", card_title(wanted, index)),
                                   "power-cycle the node, and reseat the card if that does not help"});
    for (int index = 0; index < count_of(node.cards); ++index) check_card(node, index, pairing.expected[index], health);
}

}  // namespace tilebind
