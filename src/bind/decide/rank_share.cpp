#include "decide/rank_share.hpp"

#include "base/text.hpp"
#include "decide/mps.hpp"
#include "decide/rank_placement.hpp"
#include "plan/shares.hpp"
#include "plan/threads.hpp"
#include "view/mps.hpp"

namespace tilebind {
namespace {

/// A binding inside a process that nothing has given a rank. A framework may have started it, or be about to.
bool has_no_rank(const Situation& situation) {
    const auto& launch = situation.launch();
    return launch.moment != Moment::before_exec && launch.launcher == nullptr && !launch.rank_is_typed &&
           !situation.is_bound;
}

Recipient recipient_in(const Situation& situation, const RankPlacement& own) {
    auto recipient = recipient_of(situation);
    recipient.slot = own.slot;
    if (!own.knows_others) recipient.lone_rank = situation.local;
    recipient.far_cores_note = own.far_cores_note;
    recipient.is_on_first_node = situation.rank.world <= situation.rank.local;
    return recipient;
}

/// The node's notes go to its first rank, apart from those that a particular rank is to print.
Notes notes_of_plan(const RankPlacement& own, const Plan& plan, const Share& share) {
    Notes notes;
    if (own.is_first) {
        notes = own.first_notes;
        for (const auto& note : plan.notes) {
            const auto is_theirs = [&](const Share& other) { return holds(other.notes, note); };
            if (std::ranges::none_of(plan.ranks, is_theirs)) add_once(notes, note);
        }
        append(notes, own.last_notes);
    }
    append(notes, share.notes);
    return notes;
}

void require_meeting_for_mps(const Situation& situation, const Request& request, const Others& others) {
    if (!request.mps || situation.ranks == 1 || (others.doubt.empty() && others.method != Method::alone)) return;
    fail(ErrorKind::failed,
         "--mps needs the ranks of a node to meet, and they cannot, since {}; mend that, or drop --mps",
         others.doubt.empty() ? "each was told to keep to its own grant" : others.doubt);
}

/// Empty if there is no doubt, or if another rank reports it.
Notes notes_on_doubt(const Situation& situation, const Options& options, const Others& others,
                     const Gathered& gathered) {
    if (others.doubt.empty()) return {};
    const auto note = fmt::format(
        "on {} the ranks cannot compare what they were given, since {}, so {}; --grant job or --grant rank settles it",
        printable(situation.observation.host), others.doubt, assumption_in_doubt(situation, options, others));
    if (options.request.strict) fail(ErrorKind::failed, "--strict forbids a guess: {}", note);
    const bool reports = gathered.failure.empty() ? situation.local == 0 : gathered.reports_failure;
    return reports ? Notes{note} : Notes{};
}

Notes notes_on_options(const Situation& situation, const Options& options) {
    if (situation.local != 0) return {};
    // With one GPU there is no other to hide.
    const bool sees_its_gpu_anyway = situation.call().is_torch_script && situation.inherited.devices.size() == 1;
    auto notes = options.notes;
    for (const auto& [option, note] : options.dropped)
        if (!note.empty() && (option->name != "see" || !sees_its_gpu_anyway)) notes.push_back(note);
    return notes;
}

Notes notes_on_stacked_masks(const Situation& situation, const Request& request, const Share& share) {
    if (!share.devices.empty() || request.cpu_only.contains(situation.local)) return {};
    Notes notes;
    for (const auto& finding : situation.inherited.findings)
        if (finding.kind == "stacked_masks")
            notes.push_back(fmt::format("rank {} sees no GPU: {}", situation.rank.local, finding.text()));
    return notes;
}

}  // namespace

Recipient recipient_of(const Situation& situation) {
    Recipient recipient;
    recipient.takes_masks = situation.launch().moment != Moment::after_start;
    // Lightning takes LOCAL_RANK to mean that its other workers have been started, and waits for them.
    recipient.takes_local_rank = !has_no_rank(situation);
    recipient.has_users_thread_count = situation.has_users_thread_count;
    if (const auto& daemon = situation.observation.mps)
        recipient.mps = MpsClient{offered_devices(situation.node, daemon).value_or(std::vector<DeviceId>{})};
    return recipient;
}

RankShare first_share(const Situation& situation, const Options& layered, const Gathered& gathered) {
    const auto& environment = situation.environment;
    const auto others = others_of(situation, layered, gathered);
    const auto trial = [&](const Options& tried) {
        const auto own = place_rank(situation, tried, others);
        shares_of(own.placement, environment, situation.inherited, recipient_in(situation, own));
    };
    const auto options = without_unmet_defaults(layered, trial, others.defaults);
    const auto own = place_rank(situation, options, others);
    require_meeting_for_mps(situation, options.request, others);

    auto recipient = recipient_in(situation, own);
    const auto service = needed_mps(situation, own.placement, recipient);
    if (service) recipient.mps = client_of(situation.node, *service);
    const auto plan = shares_of(own.placement, environment, situation.inherited, recipient);
    const auto& share = plan.ranks[own.knows_others ? own.slot : 0];

    auto notes = notes_of_plan(own, plan, share);
    append(notes, notes_on_doubt(situation, options, others, gathered));
    append(notes, notes_on_options(situation, options));
    append(notes, notes_on_stacked_masks(situation, options.request, share));
    return {.share = share, .notes = std::move(notes), .options = options, .in_force = options.request, .mps = service};
}

}  // namespace tilebind
