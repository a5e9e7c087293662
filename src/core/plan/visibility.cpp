#include "plan/visibility.hpp"

#include <map>

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "node/vendors.hpp"
#include "tilebind/filter.hpp"
#include "view/mask_writer.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// Whether two tiles of one card are shown, for a card that `used` touches.
bool shows_sibling_tiles(const Node& node, std::vector<DeviceId> shown_leaves, const std::vector<DeviceId>& used) {
    sort_unique(shown_leaves);
    return std::ranges::adjacent_find(shown_leaves, [&](DeviceId a, DeviceId b) {
               return a.card == b.card && facts_of(node.card(a).vendor).joins_parts &&
                      (holds(used, a) || holds(used, b));
           }) != shown_leaves.end();
}

/// Each device's number in its own runtime, as cudaSetDevice or a SYCL platform counts.
std::string indices_in(const View& seen, const DeviceSet& device_set) {
    std::vector<int> indices;
    for (const auto device : device_set.devices) {
        const auto* root = find_device(seen, device.without_slice());
        if (root == nullptr || root->position < 0)
            refuse("{} cannot be shown as a device of its own beside the rest of its card; use --see own",
                   device.name());
        indices.push_back(position_in_devices(seen, *root, mask_of(root->backend)));
    }
    return joined(indices, ",");
}

std::vector<DeviceId> job_leaves(const Layout& layout) {
    auto job = concatenated(layout.slots, [&](const auto& slot) { return layout.device_sets[slot.device_set].leaves; });
    sort_unique(job);
    return job;
}

/// What `--see job` or `all` shows each rank of a group that may see `reach`.
std::vector<DeviceId> shown_to_all(const Request& request, std::vector<DeviceId> reach,
                                   const std::vector<DeviceId>& job) {
    if (request.see == See::job)
        std::erase_if(reach, [&](DeviceId leaf) { return !std::ranges::binary_search(job, leaf); });
    sort_unique(reach);
    return reach;
}

void note_hidden_peers(const Request& request, Notes& notes) {
    constexpr const char* note =
        "--see job cannot show a rank the GPUs that only other ranks were given; ask the launcher for GPUs by node, "
        "not by task";
    if (request.strict) refuse("{}", note);
    add_once(notes, note);
}

/// Refuses unless every rank can be shown one list in which each rank's device has the rank's number.
std::vector<DeviceId> leaves_by_rank(const Layout& layout) {
    std::vector<DeviceId> leaves;
    int listed = 0;
    for (int rank = 0; rank < count_of(layout.slots); ++rank) {
        const auto& device_set = layout.device_sets[layout.slots[rank].device_set];
        if (device_set.devices.empty()) continue;
        if (listed++ != rank)
            refuse(
                "--see by-rank needs the ranks without a GPU last, and rank {} has one; reorder them, or use --see job",
                rank);
        if (device_set.devices.size() > 1)
            refuse("--see by-rank needs one device a rank, and rank {} has {}; use --see job", rank,
                   joined_names(device_set.devices));
        if (holds(leaves, device_set.leaves[0]))
            refuse(
                "--see by-rank needs a device for each rank, and {} would have several; start fewer ranks, or use "
                "--see job",
                device_set.devices[0].name());
        append(leaves, device_set.leaves);
    }
    for (const auto& group : layout.groups)
        for (const auto leaf : leaves)
            if (group.has_gpus() && !holds(group.granted, leaf))
                refuse(
                    "--see by-rank shows every rank the GPUs of all, and rank {} was not given {}; leave GPU binding "
                    "to tilebind, or use --see own",
                    group.ranks[0], leaf.name());
    return leaves;
}

std::vector<std::optional<DeviceId>> sorted_roots(const View& seen) {
    auto roots = transformed(seen.devices, &Device::id);
    std::ranges::sort(roots);
    return roots;
}

Uuids uuids_for(const Request& request) {
    if (request.portable || request.masks == Masks::numbers) return Uuids::never;
    return request.masks == Masks::uuids ? Uuids::always : Uuids::where_needed;
}

/// For a rank that gets no mask. Its devices have no numbers where the runtime's order cannot be told.
Variables names_in_kept_view(const View& inherited, const DeviceSet& own) {
    Variables variables{{variable::assigned_devices, joined_names(own.devices)}};
    const auto is_root = [&](DeviceId device) { return holds(inherited.devices, device, &Device::id); };
    if (inherited.order_known && std::ranges::all_of(own.devices, is_root))
        variables.emplace_back(variable::assigned_indices, indices_in(inherited, own));
    return variables;
}

/// The masks of one group's ranks.
class GroupMasks {
  public:
    GroupMasks(const Node& node, const Environment& environment, const View& inherited, const Request& request,
               const Layout& layout, int index, const std::vector<DeviceId>& common, const std::vector<DeviceId>& job,
               Notes& notes)
        : node_(node),
          environment_(environment),
          request_(request),
          granted_(granted_leaves(inherited).size()),
          roots_(roots_for(layout, index, common, job)),
          writer_(node, environment, inherited, roots_, preferred(layout.groups[index])) {
        const auto& group = layout.groups[index];
        writer_.set_uuids(uuids_for(request));
        writer_.serve_ray();
        if (request.masks == Masks::numbers) writer_.write_every_layer();
        if (group.slices > 0) writer_.set_slices(group.slices);
        if (group.cpu_only) return;
        if (const auto chosen = chosen_hierarchy(environment);
            chosen == preferred(group) && chosen != writer_.hierarchy())
            notes.push_back(fmt::format("{} cannot show {} as one device each, so the ranks get {}", name_of(*chosen),
                                        roots_ == Roots::cards ? "cards" : "sibling tiles",
                                        name_of(writer_.hierarchy())));
        if (request.see == See::own) return;
        show(common, common_variables_, request.see != See::all);
        common_view_ = view(node, environment.with(common_variables_));
    }

    /// The index comes last.
    void write(const DeviceSet& device_set, Variables& own) const {
        if (device_set.devices.empty()) {
            writer_.write({}, own);
            own.emplace_back(variable::assigned_devices, variable::no_device);
            return;
        }
        own = common_variables_;
        if (request_.see == See::own) show(device_set.leaves, own, true);
        auto indices = request_.see != See::own         ? indices_in(common_view_, device_set)
                       : device_set.devices.size() == 1 ? "0"
                                                        : indices_in(view(node_, environment_.with(own)), device_set);
        own.emplace_back(variable::assigned_devices, joined_names(device_set.devices));
        own.emplace_back(variable::assigned_indices, std::move(indices));
    }

  private:
    using Roots = MaskWriter::Roots;

    static bool per_card(const Group& group) {
        return group.per == Per::card || group.own.devices.size() < group.own.leaves.size();
    }

    [[nodiscard]] Hierarchy preferred(const Group& group) const {
        return request_.hierarchy.value_or(
            chosen_hierarchy(environment_).value_or(per_card(group) ? Hierarchy::composite : Hierarchy::flat));
    }

    [[nodiscard]] Roots roots_for(const Layout& layout, int index, const std::vector<DeviceId>& common,
                                  const std::vector<DeviceId>& job) const {
        const bool cards = per_card(layout.groups[index]);
        const auto own_siblings = [&](const RankSlot& slot) {
            const auto& leaves = layout.device_sets[slot.device_set].leaves;
            return slot.group == index && leaves.size() > 1 && shows_sibling_tiles(node_, leaves, job);
        };
        const bool siblings = request_.see == See::own || cards ? std::ranges::any_of(layout.slots, own_siblings)
                                                                : shows_sibling_tiles(node_, common, job);
        return !siblings ? Roots::any : cards ? Roots::cards : Roots::tiles;
    }

    /// Inherited masks that show these very devices stay as they were written, in their order.
    void show(const std::vector<DeviceId>& leaves, Variables& variables, bool mask_all) const {
        writer_.write(leaves, variables, mask_all);
        if (leaves.size() != granted_ || request_.portable || request_.masks != Masks::automatic ||
            request_.see == See::by_rank)
            return;
        const auto hides = [](std::string_view name) { return is_mask(name) || name == variable::selector; };
        Variables kept;
        for (const char* name : variable::read_by_runtimes)
            if (const auto value = environment_.get(name); value && hides(name)) kept.emplace_back(name, *value);
        append(kept, filtered(variables, [&](const auto& entry) { return !hides(entry.first); }));
        if (std::ranges::none_of(kept, [](const auto& entry) { return is_mask(entry.first); })) return;
        if (std::ranges::is_permutation(kept, variables)) return;
        const auto seen = view(node_, environment_.with(kept));
        if (seen.findings.empty() && sorted_roots(seen) == sorted_roots(view(node_, environment_.with(variables))))
            variables = std::move(kept);
    }

    const Node& node_;
    const Environment& environment_;
    const Request& request_;
    std::size_t granted_;
    Roots roots_;
    MaskWriter writer_;
    Variables common_variables_;
    View common_view_;
};

}  // namespace

bool is_mask(std::string_view name) { return name == variable::ze_mask || name.ends_with("_VISIBLE_DEVICES"); }

std::vector<Variables> device_variables(const Node& node, const Environment& environment, const View& inherited,
                                        const Request& request, const Layout& layout, std::optional<int> only,
                                        Notes& notes) {
    std::vector<Variables> variables(layout.slots.size());
    if (node.working_leaves().empty() || !inherited.unresolved.empty()) return variables;
    if (request.keep_gpus) {
        for (int rank = 0; rank < count_of(variables); ++rank)
            if (const auto& own = layout.device_sets[layout.slots[rank].device_set];
                own.devices.size() == 1 && only.value_or(rank) == rank)
                variables[rank] = {{variable::assigned_devices, joined_names(own.devices)},
                                   {variable::assigned_indices, indices_in(inherited, own)}};
        return variables;
    }

    const auto job = job_leaves(layout);
    // The only rank's first device is number 0 in any case.
    const bool is_by_rank = request.see == See::by_rank && !layout.has_only_rank;
    const auto in_rank_order = is_by_rank ? leaves_by_rank(layout) : job;
    // Tells an audit that the node's other devices are idle on purpose.
    const auto job_names = job.size() < node.leaves().size() ? joined_names(job) : "";
    if (const auto& group = layout.groups.front(); group.keeps_view) {
        variables[0] = names_in_kept_view(inherited, group.own);
        if (!job_names.empty()) variables[0].emplace_back(variable::job_devices, job_names);
        return variables;
    }
    for (int index = 0; index < count_of(layout.groups); ++index) {
        const auto& group = layout.groups[index];
        if ((only && !holds(group.ranks, *only)) || (!group.has_gpus() && !group.cpu_only)) continue;
        const auto reach = only ? granted_leaves(inherited) : group.granted;
        if (request.see == See::job && group.has_gpus() && shown_to_all(request, reach, job).size() < job.size())
            note_hidden_peers(request, notes);
        const GroupMasks masks(node, environment, inherited, request, layout, index,
                               request.see == See::by_rank ? in_rank_order : shown_to_all(request, reach, job), job,
                               notes);
        std::map<int, int> first_rank_of;
        for (const int rank : only ? std::vector{*only} : group.ranks) {
            const int device_set = layout.slots[rank].device_set;
            const auto [first, fresh] = first_rank_of.emplace(device_set, rank);
            auto& own = variables[rank];
            if (!fresh) {
                own = variables[first->second];
                continue;
            }
            masks.write(layout.device_sets[device_set], own);
            if (is_by_rank && group.has_gpus() && own.back().second != std::to_string(rank))
                refuse(
                    "--see by-rank cannot make {} device number {}, since its runtime lists devices in an order of its "
                    "own; use --see job and TILEBIND_DEVICE_INDEX",
                    joined_names(layout.device_sets[device_set].devices), rank);
            if (!job_names.empty()) own.emplace_back(variable::job_devices, job_names);
        }
    }
    return variables;
}

}  // namespace tilebind
