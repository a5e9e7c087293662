#include "view/mask_writer.hpp"

#include "base/text.hpp"
#include "view/runtimes.hpp"
#include "view/selector.hpp"

namespace tilebind {
namespace {

Hierarchy hierarchy_for(Hierarchy preferred, MaskWriter::Roots roots) {
    if (roots == MaskWriter::Roots::cards) return Hierarchy::composite;
    if (roots == MaskWriter::Roots::tiles && preferred == Hierarchy::composite) return Hierarchy::flat;
    return preferred;
}

template <class Value>
int index_in(const std::vector<Value>& order, Value value) {
    return static_cast<int>(std::find(order.begin(), order.end(), value) - order.begin());
}

void append_entry(std::string& list, std::string_view entry) { list.append(list.empty() ? "" : ",").append(entry); }

/// UUIDs where every device has one, else the numbers that `number_of` gives.
template <class NumberOf>
std::string uuids_or_numbers(const Node& node, const std::vector<DeviceId>& devices, bool by_uuid, NumberOf number_of) {
    by_uuid = by_uuid &&
              std::none_of(devices.begin(), devices.end(), [&](DeviceId id) { return node.identity(id).uuid.empty(); });
    std::string list;
    for (const auto device : devices)
        append_entry(list, by_uuid ? node.identity(device).uuid : std::to_string(number_of(device)));
    return list;
}

}  // namespace

MaskWriter::MaskWriter(const Node& node, const Environment& environment, const View& inherited, Roots roots,
                       Hierarchy preferred)
    : node_(node),
      environment_(environment),
      hierarchy_(hierarchy_for(preferred, roots)),
      intel_cards_(level_zero_cards(node, environment)),
      first_tile_(node.cards.size()),
      nvidia_cards_(cuda_cards(node)),
      amd_devices_(rocm_devices(node)),
      selector_(selector_without_counts(environment, inherited)),
      inherited_slices_(slices_by_card(inherited)) {
    for (const int card : intel_cards_) {
        first_tile_[card] = tile_count_;
        tile_count_ += std::max(1, count_of(node.cards[card].parts));
    }
    // Old drivers sort by bus only when told to. Telling them must not renumber an integrated GPU.
    pin_order_ = std::is_sorted(intel_cards_.begin(), intel_cards_.end());
}

bool MaskWriter::can_order(Vendor vendor) { return vendor != Vendor::intel; }

void MaskWriter::write(const std::vector<DeviceId>& leaves, Variables& variables, bool mask_all) const {
    const auto of = [&](Vendor vendor) {
        auto own = leaves;
        std::erase_if(own, [&](DeviceId leaf) { return node_.card(leaf).vendor != vendor; });
        return own;
    };
    if (!intel_cards_.empty()) write_level_zero(of(Vendor::intel), variables, mask_all);
    if (!nvidia_cards_.empty()) write_cuda(of(Vendor::nvidia), variables, mask_all);
    if (!amd_devices_.empty()) write_rocm(of(Vendor::amd), variables, mask_all);
    if (selector_) variables.emplace_back(variable::selector, *selector_);
}

void MaskWriter::write_level_zero(const std::vector<DeviceId>& leaves, Variables& variables, bool mask_all) const {
    const auto flat_number = [&](DeviceId leaf) { return first_tile_[leaf.card] + std::max(leaf.part, 0); };
    auto tiles = leaves;
    std::sort(tiles.begin(), tiles.end(), [&](DeviceId a, DeviceId b) { return flat_number(a) < flat_number(b); });
    // Several slices of one tile name it once.
    tiles.erase(std::unique(tiles.begin(), tiles.end()), tiles.end());
    std::string mask;
    std::vector<int> cards;
    for (const auto tile : tiles) {
        const bool new_card = cards.empty() || cards.back() != tile.card;
        if (new_card) cards.push_back(tile.card);
        const auto on_card = [&](DeviceId other) { return other.card == tile.card; };
        if (hierarchy_ != Hierarchy::composite)
            append_entry(mask, std::to_string(flat_number(tile)));
        else if (std::count_if(tiles.begin(), tiles.end(), on_card) < count_of(node_.card(tile).parts))
            append_entry(mask, fmt::format("{}.{}", index_in(intel_cards_, tile.card), tile.part));
        else if (new_card)
            append_entry(mask, std::to_string(index_in(intel_cards_, tile.card)));
    }
    // An empty mask shows everything; one that names no device shows nothing.
    if (tiles.empty()) mask = std::to_string(tile_count_);
    if (mask_all || count_of(tiles) < tile_count_ || environment_.has(variable::ze_mask))
        variables.emplace_back(variable::ze_mask, std::move(mask));
    variables.emplace_back(variable::hierarchy, name_of(hierarchy_));
    if (pin_order_) variables.emplace_back(variable::ze_pci_order, "1");
    write_slices(cards, variables);
}

// The variable counts the cards that the mask leaves, so an inherited one is renumbered.
void MaskWriter::write_slices(const std::vector<int>& cards, Variables& variables) const {
    if (slices_ == 0 && !environment_.has(variable::slices)) return;
    std::string pairs;
    for (int index = 0; index < count_of(cards); ++index) {
        const auto inherited = inherited_slices_.find(cards[index]);
        const int count = slices_ > 0 ? slices_ : inherited != inherited_slices_.end() ? inherited->second : 1;
        if (node_.cards[cards[index]].is_max_series()) append_entry(pairs, fmt::format("{}:{}", index, count));
    }
    if (!pairs.empty()) variables.emplace_back(variable::slices, std::move(pairs));
}

void MaskWriter::write_cuda(const std::vector<DeviceId>& leaves, Variables& variables, bool mask_all) const {
    const auto instance = std::find_if(leaves.begin(), leaves.end(), [](DeviceId leaf) { return leaf.part >= 0; });
    if (instance != leaves.end() && leaves.size() > 1)
        refuse(
            "CUDA shows a process one MIG instance and nothing beside it, so {} cannot be shown with other devices; "
            "give each rank one instance, with --see own",
            instance->name());
    if (instance != leaves.end() && node_.identity(*instance).uuid.empty())
        refuse("the MIG instance {} has no known UUID to select it by; turn on the driver's persistence mode",
               instance->name());
    if (mask_all || leaves.size() < nvidia_cards_.size() || instance != leaves.end() ||
        environment_.has(variable::cuda_mask))
        variables.emplace_back(variable::cuda_mask,
                               uuids_or_numbers(node_, leaves, by_uuid_ || instance != leaves.end(),
                                                [&](DeviceId leaf) { return index_in(nvidia_cards_, leaf.card); }));
    variables.emplace_back(variable::cuda_order, "PCI_BUS_ID");
}

void MaskWriter::write_rocm(const std::vector<DeviceId>& leaves, Variables& variables, bool mask_all) const {
    if (mask_all || both_rocm_masks_ || leaves.size() < amd_devices_.size() || environment_.has(variable::rocr_mask))
        variables.emplace_back(variable::rocr_mask, uuids_or_numbers(node_, leaves, by_uuid_, [&](DeviceId leaf) {
                                   return index_in(amd_devices_, leaf);
                               }));
    // HIP counts again within that list, by its own variable or else by CUDA's.
    std::string all_left;
    for (int index = 0; index < count_of(leaves); ++index) append_entry(all_left, std::to_string(index));
    if (both_rocm_masks_ || environment_.has(variable::hip_mask) || environment_.has(variable::cuda_mask) ||
        !nvidia_cards_.empty())
        variables.emplace_back(variable::hip_mask, all_left);
    if (environment_.has(variable::cuda_mask) && nvidia_cards_.empty())
        variables.emplace_back(variable::cuda_mask, all_left);
}

}  // namespace tilebind
