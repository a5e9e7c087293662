#include "plan/visibility.hpp"

#include <map>

#include "base/text.hpp"
#include "node/device_names.hpp"
#include "node/vendors.hpp"
#include "plan/variables.hpp"
#include "tilebind/filter.hpp"
#include "view/mask_writer.hpp"
#include "view/mps.hpp"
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
        const auto& device_set = layout.devices_of(rank);
        if (device_set.devices.empty()) continue;
        ++listed;
        if (listed != rank + 1)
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

/// Only root devices have numbers. So a sub-device gives that of its root, and a composite device those of its tiles.
std::string root_indices(const View& seen, const DeviceSet& own) {
    std::vector<int> indices;
    for (const auto id : own.devices)
        for (const auto& root : seen.devices)
            if (root.id && (root.id->contains(id) || id.contains(*root.id)))
                add_once(indices, position_in_devices(seen, root, mask_of(root.backend)));
    return joined(indices, ",");
}

/// For a rank that gets no mask. Its devices have no numbers where the runtime's order cannot be told.
Variables names_in_kept_view(const View& inherited, const DeviceSet& own) {
    Variables variables{{variable::assigned_devices, joined_names(own.devices)}};
    if (const auto indices = root_indices(inherited, own); inherited.order_known && !indices.empty())
        variables.emplace_back(variable::assigned_indices, indices);
    return variables;
}

/// For a program that picks its own GPU. Nothing is said where its pick is not known.
Variables names_of_picked_gpu(const View& inherited, const DeviceSet& own) {
    if (own.devices.size() != 1) return {};
    return {{variable::assigned_devices, joined_names(own.devices)},
            {variable::assigned_indices, indices_in(inherited, own)}};
}

/// For a process whose GPU runtime may have started, so that no mask can change its view any more.
Variables names_in_fixed_view(const View& inherited, const DeviceSet& own) {
    if (own.devices.empty()) return {{variable::assigned_devices, variable::no_device}};
    for (const auto id : own.devices)
        if (find_device(inherited, id) == nullptr)
            refuse("no mask can be changed any more, so launch with `tilebind run`: {}", why_not_shown(inherited, id));
    return {{variable::assigned_devices, joined_names(own.devices)},
            {variable::assigned_indices, root_indices(inherited, own)}};
}

/// The same view, with CUDA's mask as a client of the daemon must write it.
Variables for_mps_client(const Node& node, const Environment& environment, const Request& request,
                         const MpsClient& client, const Variables& plain) {
    if (!client.needs_mask && !sets(plain, variable::cuda_mask)) return plain;
    const auto seen = cuda_view(node, environment.with(plain));
    const bool by_uuid = !request.portable && request.masks != Masks::numbers;
    Variables variables{{variable::cuda_mask, cuda_list(node, seen, by_uuid, client.offered)}};
    append(variables, filtered(plain, [](const auto& entry) { return entry.first != variable::cuda_mask; }));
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
        if (request.see_or_own() == See::own) return;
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
        if (request_.see_or_own() == See::own) show(device_set.leaves, own, true);
        auto indices = indices_under(own, device_set);
        own.emplace_back(variable::assigned_devices, joined_names(device_set.devices));
        own.emplace_back(variable::assigned_indices, std::move(indices));
    }

  private:
    using Roots = MaskWriter::Roots;

    [[nodiscard]] std::string indices_under(const Variables& masks, const DeviceSet& device_set) const {
        if (request_.see_or_own() != See::own) return indices_in(common_view_, device_set);
        if (device_set.devices.size() == 1) return "0";
        return indices_in(view(node_, environment_.with(masks)), device_set);
    }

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
        const bool siblings = request_.see_or_own() == See::own || cards
                                  ? std::ranges::any_of(layout.slots, own_siblings)
                                  : shows_sibling_tiles(node_, common, job);
        if (!siblings) return Roots::any;
        return cards ? Roots::cards : Roots::tiles;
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

void require_number(const Variables& variables, const DeviceSet& own, int rank) {
    if (value_in(variables, variable::assigned_indices) != std::to_string(rank))
        refuse(
            "--see by-rank cannot make {} device number {}, since its runtime lists devices in an order of its own; "
            "use --see job and TILEBIND_DEVICE_INDEX",
            joined_names(own.devices), rank);
}

/// Writes the masks and names of the recipient's ranks, group by group.
void write_masks(const JobPlacement& placement, const Environment& environment, const View& inherited,
                 const Recipient& recipient, std::vector<Variables>& variables, Notes& notes) {
    const auto& layout = placement.layout;
    const auto& request = placement.request;
    const auto job = job_leaves(layout);
    // The only rank's first device is number 0 in any case.
    const bool is_by_rank = request.see == See::by_rank && !layout.has_only_rank;
    const auto in_rank_order = is_by_rank ? leaves_by_rank(layout) : job;
    for (int index = 0; index < count_of(layout.groups); ++index) {
        const auto& group = layout.groups[index];
        const auto ranks = filtered(group.ranks, [&](int rank) { return recipient.includes(rank); });
        if (ranks.empty() || (!group.has_gpus() && !group.cpu_only)) continue;
        const auto shown = shown_to_all(request, recipient.slot ? granted_leaves(inherited) : group.granted, job);
        if (request.see == See::job && group.has_gpus() && shown.size() < job.size()) note_hidden_peers(request, notes);
        const GroupMasks masks(placement.node, environment, inherited, request, layout, index,
                               request.see == See::by_rank ? in_rank_order : shown, job, notes);
        // Thousands of ranks may share a few devices.
        std::map<int, int> first_rank_of;
        for (const int rank : ranks) {
            const int device_set = layout.slots[rank].device_set;
            if (first_rank_of.contains(device_set)) {
                variables[rank] = variables[first_rank_of[device_set]];
                continue;
            }
            first_rank_of[device_set] = rank;
            masks.write(layout.device_sets[device_set], variables[rank]);
            if (is_by_rank && group.has_gpus()) require_number(variables[rank], layout.device_sets[device_set], rank);
        }
    }
}

}  // namespace

std::vector<Variables> device_variables(const JobPlacement& placement, const Environment& environment,
                                        const View& inherited, const Recipient& recipient, Notes& notes) {
    const auto& node = placement.node;
    const auto& layout = placement.layout;
    const auto& request = placement.request;
    std::vector<Variables> variables(layout.slots.size());
    if (node.working_leaves().empty() || !inherited.unresolved.empty()) return variables;
    const auto ranks = indices_where(layout.slots.size(), [&](int rank) { return recipient.includes(rank); });
    if (request.keep_gpus) {
        for (const int rank : ranks) variables[rank] = names_of_picked_gpu(inherited, layout.devices_of(rank));
    } else if (!recipient.takes_masks) {
        for (const int rank : ranks)
            if (const auto& group = layout.group_of(rank); group.has_gpus() || group.cpu_only)
                variables[rank] = names_in_fixed_view(inherited, layout.devices_of(rank));
    } else if (layout.groups.front().keeps_view) {
        variables[0] = names_in_kept_view(inherited, layout.groups.front().own);
    } else {
        write_masks(placement, environment, inherited, recipient, variables, notes);
    }

    // This tells an audit that the node's other devices are idle on purpose.
    const auto job = job_leaves(layout);
    const bool names_job = !request.keep_gpus && !job.empty() && job.size() < node.leaves().size();
    const auto job_names = names_job ? joined_names(job) : "";
    for (const int rank : ranks) {
        auto& own = variables[rank];
        if (names_job && !own.empty()) own.emplace_back(variable::job_devices, job_names);
        if (recipient.mps && recipient.takes_masks)
            own = for_mps_client(node, environment, request, *recipient.mps, own);
    }
    return variables;
}

}  // namespace tilebind
