#include "gather/farm.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <mutex>
#include <thread>

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "decide/job_slots.hpp"
#include "gather/common_folder.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

constexpr long long most_ranks = limits::ranks_per_node;

/// Shell scripts redirect the low descriptors, and closing any descriptor of the file would free the part.
std::shared_ptr<Descriptor> open_farm_file(const Environment& environment) {
    constexpr rlim_t high_descriptor = 500;
    static std::mutex guard;
    static std::map<std::pair<pid_t, std::string>, std::weak_ptr<Descriptor>> opened;
    const auto folder = common_folder(environment, false);
    // A farm inside a part divides devices that the outer task holds.
    const auto name = fmt::format("parts.{}", split(environment.get(part_variable).value_or(""), ',').size());
    const std::lock_guard lock(guard);
    auto& earlier = opened[{getpid(), name}];
    if (!earlier.expired())
        refuse(
            "--part any holds a part for the calling process, which has one already; assign in each task's own "
            "process, or name the parts with --part I/N");
    const auto file = open_in(folder.descriptor, name, O_RDWR | O_CREAT);
    const auto cause = !folder.descriptor ? folder.fault
                                          : fmt::format("{}/{} {}", printable(folder.path), name,
                                                        file ? "is not this user's alone"
                                                             : "cannot be opened: " + system_message(errno));
    rlimit open_files{};
    getrlimit(RLIMIT_NOFILE, &open_files);
    auto high = std::make_shared<Descriptor>(
        is_private(file, S_IFREG) ? fcntl(file.get(), F_DUPFD, std::min(high_descriptor, open_files.rlim_cur / 2))
                                  : -1);
    if (!*high)
        fail(ErrorKind::failed, "--part any needs a file for its locks, and {}; set TILEBIND_MEETING to another folder",
             cause);
    earlier = high;
    return high;
}

/// One rank's look for a part. The file's bytes stand for the extents that tasks hold, then for those that a waiting
/// task has reserved, and then for the ranks of each launch.
class SlotSearch {
  public:
    SlotSearch(const Descriptor& file, JobSlots& slots, const RankState& state)
        : file_(file),
          slots_(slots),
          rank_(state.job.rank.local),
          has_peers_(state.asked.request.ranks != 1),
          launch_(
              2 * end_of_extents +
              static_cast<long long>(
                  checksum(fmt::format("{} {} {}", state.launch().name(), slots.count(), slots.extents_of(0))) >> 2)) {}

    /// Does not wait. A dry run only looks.
    std::optional<int> try_to_take(bool dry_run) {
        for (int slot = 0; slot < slots_.count(); ++slot)
            if (dry_run ? is_free(slots_.extents_of(slot)) : has_peers_ && join_launch(slot)) return slot;
        // One rank at a time searches for its launch, and another may have found a part just before.
        if (dry_run || (has_peers_ && (!set({{launch_ - 1, 1}}, F_WRLCK) || has_peer_with_a_new_slot())))
            return std::nullopt;
        for (int slot = 0; slot < slots_.count(); ++slot)
            if (take(slot)) return slot;
        reserve_turn();
        return std::nullopt;
    }

    void end() const { set({{end_of_extents, end_of_extents}, {launch_ - 1, 1}}, F_UNLCK); }

  private:
    bool set(const Extents& extents, short type, int command = F_SETLK) const {
        return std::ranges::all_of(extents, [&](const auto& extent) {
            auto range = byte_range(extent.first, extent.second, type);
            if (fcntl(file_.get(), command, &range) == 0) return command == F_SETLK || range.l_type == F_UNLCK;
            if (errno != EAGAIN && errno != EACCES)
                fail(ErrorKind::failed,
                     "--part any cannot lock its file: {}; set TILEBIND_MEETING to a folder on a local disk",
                     system_message(errno));
            return false;
        });
    }

    [[nodiscard]] bool is_free(const Extents& extents) const { return set(extents, F_WRLCK, F_GETLK); }
    [[nodiscard]] Extents all_ranks_on(int slot) const { return {{launch_ + slot * most_ranks, most_ranks}}; }
    [[nodiscard]] Extents this_rank_on(int slot) const { return {{launch_ + slot * most_ranks + rank_, 1}}; }

    Extents reservation_of(int slot) {
        auto extents = slots_.extents_of(slot);
        for (auto& extent : extents) extent.first += end_of_extents;
        return extents;
    }

    [[nodiscard]] bool is_joinable(int slot) const {
        return !is_free(all_ranks_on(slot)) && is_free(this_rank_on(slot));
    }

    [[nodiscard]] bool has_peer_with_a_new_slot() const {
        for (int slot = 0; slot < slots_.count(); ++slot)
            if (is_joinable(slot)) return true;
        return false;
    }

    /// The other ranks may end meanwhile, and another task take the part, so it looks for them again.
    bool join_launch(int slot) {
        if (!is_joinable(slot)) return false;
        if (set(slots_.extents_of(slot), F_RDLCK) && !is_free(all_ranks_on(slot)) && set(this_rank_on(slot), F_WRLCK))
            return true;
        set(slots_.extents_of(slot), F_UNLCK);
        return false;
    }

    bool take(int slot) {
        const auto& extents = slots_.extents_of(slot);
        if (!is_free(reservation_of(slot))) return false;
        if (!set(extents, F_WRLCK)) return !set(extents, F_UNLCK);
        // A shared lock lets the launch's other ranks in.
        return !has_peers_ || (set(extents, F_RDLCK) && set(this_rank_on(slot), F_WRLCK));
    }

    /// Keeps later tasks from all its parts, so that a large one is not starved by small ones. Every task reserves in
    /// ascending order and stops at the first refusal, so one of them always gets on.
    void reserve_turn() {
        auto wanted = concatenated(indices_below(slots_.count()), [&](int slot) { return reservation_of(slot); });
        std::ranges::sort(wanted);
        set(wanted, F_WRLCK);
    }

    const Descriptor& file_;
    JobSlots& slots_;
    int rank_;
    bool has_peers_;
    long long launch_;
};

}  // namespace

std::shared_ptr<Descriptor> take_free_slot(const Node& node, Observation& observation, const GatherOptions& options) {
    const RankState state(node, observation);
    JobSlots slots(state);
    if (slots.count() == 0) return nullptr;
    if (state.asked.request.ranks != 1 && state.launch().name().empty())
        fail(ErrorKind::failed,
             "--part any needs the ranks of a launch to agree on their part, but nothing names their launch; name it "
             "with --part I/N");
    auto file = open_farm_file(state.environment);
    SlotSearch search(*file, slots, state);
    auto slot = search.try_to_take(options.dry_run);
    // No lock waits for any one of several. Pauses differ, so that two tasks do not keep taking half of each other's.
    const std::chrono::milliseconds longest(15 + getpid() % 10);
    for (std::chrono::milliseconds pause(1); !slot && !options.dry_run; pause = std::min(2 * pause, longest)) {
        if (pause == longest && options.while_waiting) options.while_waiting();
        std::this_thread::sleep_for(pause);
        slot = search.try_to_take(false);
    }
    search.end();
    observation.slot = slots.slot(slot.value_or(0));
    if (!slot)
        observation.asked.notes.emplace_back("no part is free now, so a real run would wait; this shows the first");
    return file;
}

}  // namespace tilebind
