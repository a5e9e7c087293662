// Joins what a runtime says of its devices to the node's names.
#include "tilebind/inventory.hpp"

#include <map>

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "view/runtimes.hpp"
#include "view/vendors.hpp"

namespace tilebind {
namespace {

constexpr std::size_t card_digits = 30;  // The last byte of an Intel UUID is 0 for a card, else the tile plus 1.

/// Intel's is the one OpenCL platform whose GPUs DPC++ lists.
Vendor vendor_of(Backend backend) {
    return vendor_behind(backend == Backend::opencl ? Backend::level_zero : backend).value();
}

class Namer {
  public:
    Namer(Node node, const Environment& environment)
        : live_{std::move(node), {}},
          predicted_(view(live_.node, environment)),
          combined_(chosen_hierarchy(environment) == Hierarchy::combined) {
        live_.view.hierarchy =
            predicted_.hierarchy && predicted_.hierarchy_known ? predicted_.hierarchy : chosen_hierarchy(environment);
    }

    LiveView name(const std::vector<RuntimeDevice>& roots) {
        auto& seen = live_.view;
        std::map<DeviceType, int> others;
        for (const auto& root : roots) {
            auto device = root.type == DeviceType::gpu ? named_gpu(root, locate(root)) : described(root);
            if (!device.id) device.name = fmt::format("{}{}", name_of(root.type), others[root.type]++);
            device.position = count_of(seen.devices);
            // DPC++ also calls tiles components under COMPOSITE, against the specification.
            device.is_component = combined_ && device.id && !root.composite.empty();
            if (device.is_component) add_to_composite(root.composite.front(), *device.id);
            if (!seen.hierarchy && device.id && root.backend == Backend::level_zero) {
                if (device.leaves.size() > 1) seen.hierarchy = Hierarchy::composite;
                if (device.id->part >= 0) seen.hierarchy = Hierarchy::flat;
            }
            seen.devices.push_back(std::move(device));
        }
        const auto visible = visible_leaves(seen);
        seen.hidden = filtered(predicted_.hidden, [&](const Hidden& hidden) { return !holds(visible, hidden.id); });
        seen.findings = predicted_.findings;
        std::erase_if(seen.findings, [](const Finding& finding) {
            return holds(std::array{"order_unknown", "family_unknown", "hierarchy_unknown"}, finding.kind);
        });
        return std::move(live_);
    }

  private:
    static Device described(const RuntimeDevice& raw) {
        Device device;
        device.backend = raw.backend;
        device.type = raw.type;
        device.platform = raw.platform;
        device.sycl_handle = raw.sycl_handle;
        device.uuid = raw.uuid;
        return device;
    }

    Device named_gpu(const RuntimeDevice& raw, DeviceId id) {
        auto device = described(raw);
        device.id = id;
        device.name = id.name();
        device.pci = live_.node.cards[id.card].pci;
        auto& parts = live_.node.cards[id.card].parts;
        if (id.part >= count_of(parts)) parts.resize(std::max(id.part + 1, 2));
        for (const auto& part : raw.sub_devices) {
            const int index = count_of(device.sub_devices);
            const DeviceId part_id = part.is_slice ? DeviceId{id.card, id.part, index}
                                                   : DeviceId{id.card, tile_in_uuid(part).value_or(index)};
            device.sub_devices.push_back(named_gpu(part, part_id));
            if (!part.is_slice) device.leaves.push_back(part_id);
        }
        if (device.leaves.empty()) device.leaves = {id.without_slice()};
        return device;
    }

    void add_to_composite(const RuntimeDevice& raw, DeviceId tile) {
        auto& cards = raw.is_listed ? live_.view.composites : live_.view.delisted;
        if (cards.empty() || cards.back().id != tile.whole_card()) {
            cards.push_back(named_gpu(raw, tile.whole_card()));
            cards.back().is_composite = raw.is_composite;
            cards.back().leaves.clear();
        }
        cards.back().leaves.push_back(tile);
    }

    static std::optional<int> tile_in_uuid(const RuntimeDevice& raw) {
        if (vendor_of(raw.backend) != Vendor::intel || raw.uuid.size() <= card_digits) return std::nullopt;
        const int byte = whole_number(raw.uuid.substr(card_digits), 16).value_or(0);
        constexpr int most_tiles = 8;
        return byte > 0 && byte <= most_tiles ? std::optional(byte - 1) : std::nullopt;
    }

    void note(const char* text) { add_once(live_.view.notes, text); }

    [[nodiscard]] std::optional<DeviceId> by_identity(const RuntimeDevice& raw, const std::string& pci) const {
        const auto& cards = live_.node.cards;
        for (int index = 0; index < count_of(cards); ++index)
            if ((!pci.empty() && cards[index].pci == pci) ||
                (!raw.uuid.empty() && bare_uuid(cards[index].uuid) == raw.uuid))
                return DeviceId{index};
        // HIP gives a partition's number as the PCI function.
        for (int index = 0; index < count_of(cards) && raw.backend == Backend::hip && !pci.empty(); ++index)
            if (cards[index].pci == pci.substr(0, pci.size() - 1) + '0') return DeviceId{index};
        return std::nullopt;
    }

    /// The next predicted card of the vendor that no other device has been matched with.
    std::optional<DeviceId> by_prediction(const RuntimeDevice& raw, const std::string& pci) {
        for (const auto& device : predicted_.devices) {
            const auto& card = live_.node.card(*device.id);
            if (card.vendor != vendor_of(raw.backend) || (!pci.empty() && !card.pci.empty()) ||
                holds(cards_, device.id->card, [](const auto& entry) { return entry.second; }))
                continue;
            note(
                "no PCI address joins the runtime's devices to the node's, so the cards' names come from the "
                "prediction");
            return device.id->whole_card();
        }
        return std::nullopt;
    }

    DeviceId add_card(const RuntimeDevice& raw, const std::string& pci) {
        auto& card = live_.node.cards.emplace_back();
        card.vendor = vendor_of(raw.backend);
        card.pci = pci;
        card.cpus = live_.node.cpus();
        note("the runtime shows cards that the node does not have; they are numbered after the node's own");
        return {count_of(live_.node.cards) - 1};
    }

    /// By its own UUID where the node records those, else as the next predicted instance of its card.
    DeviceId mig_instance(const RuntimeDevice& raw, DeviceId card) {
        for (const auto leaf : live_.node.leaves(card))
            if (bare_uuid(live_.node.identity(leaf).uuid) == "mig" + raw.uuid) return leaf;
        for (const auto& device : predicted_.devices)
            if (predicted_.unresolved.empty() && device.id->card == card.card &&
                find_device(live_.view, *device.id) == nullptr) {
                note("the node does not record its MIG instances' own UUIDs, so their names come from the prediction");
                return *device.id;
            }
        return card;
    }

    DeviceId locate(const RuntimeDevice& raw) {
        // Drivers without an address give all zeros or all ones.
        auto pci = normal_pci_address(raw.pci).value_or("");
        if (pci == "0000:00:00.0") pci.clear();
        const auto key = !pci.empty()        ? pci
                         : !raw.uuid.empty() ? raw.uuid.substr(0, card_digits)
                                             : std::to_string(cards_.size());
        if (!cards_.contains(key)) {
            auto card = by_identity(raw, pci);
            if (!card) card = by_prediction(raw, pci);
            cards_[key] = (card ? *card : add_card(raw, pci)).card;
        }
        DeviceId id{cards_[key]};
        if (!std::ranges::all_of(raw.sub_devices, &RuntimeDevice::is_slice)) return id;  // It has tiles.
        if (const auto tile = tile_in_uuid(raw)) return {id.card, *tile};
        if (raw.backend == Backend::hip && !pci.empty() && !live_.node.card(id).parts.empty())
            return {id.card, pci.back() - '0'};
        if (raw.backend == Backend::cuda && !live_.node.card(id).parts.empty()) return mig_instance(raw, id);
        // A tile that is masked alone no longer says which it is, and only the mask tells.
        const auto left = filtered(visible_leaves(predicted_), [&](DeviceId leaf) { return leaf.card == id.card; });
        return left.size() == 1 ? left.front() : id;
    }

    LiveView live_;
    View predicted_;
    bool combined_;
    std::map<std::string, int> cards_;
};

std::vector<std::string> gpu_outlines(const View& view) {
    std::vector<std::string> outlines;
    for (const auto& device : view.devices)
        if (device.id && device.backend != Backend::opencl)
            outlines.push_back(fmt::format("{}{}{}", device.name,
                                           device.leaves.size() > 1 ? " of " + joined_names(device.leaves, "+") : "",
                                           device.is_component ? " (component)" : ""));
    return outlines;
}

std::vector<std::string> composite_outlines(const View& view) {
    return transformed(view.composites, [](const Device& card) {
        return fmt::format("{} of {}", card.name, joined_names(card.leaves, "+"));
    });
}

}  // namespace

LiveView name_devices(Node node, const Environment& environment, const std::vector<RuntimeDevice>& roots) {
    return Namer(std::move(node), environment).name(roots);
}

std::vector<std::string> differences(const View& predicted, const LiveView& live) {
    std::vector<std::string> found;
    const auto compare = [&](std::string_view what, std::vector<std::string> expected, std::vector<std::string> real) {
        if (!predicted.order_known) {
            std::ranges::sort(expected);
            std::ranges::sort(real);
        }
        if (expected != real)
            found.push_back(fmt::format("{}: predicted [{}], but the runtime shows [{}]", what,
                                        fmt::join(expected, ", "), fmt::join(real, ", ")));
    };
    if (!predicted.hierarchy_known) {
        const auto tiles = [](const View& view) { return std::vector{joined_names(visible_leaves(view), ", ")}; };
        compare("GPUs, in an unknown hierarchy", tiles(predicted), tiles(live.view));
        return found;
    }
    compare("GPUs", gpu_outlines(predicted), gpu_outlines(live.view));
    compare("composite devices", composite_outlines(predicted), composite_outlines(live.view));
    return found;
}

}  // namespace tilebind
