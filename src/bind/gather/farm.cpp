#include "gather/farm.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "decide/farm_parts.hpp"
#include "gather/farm_file.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

constexpr long long most_ranks = limits::ranks_per_node;
/// The second and third region of the file.
constexpr long long first_reservation = end_of_extents;
constexpr long long first_launch = 1LL << 62;

/// Each second has its own place for reservations. They come round again after some weeks.
long long reservations_in(long long second) {
    constexpr long long places = (first_launch - first_reservation) / end_of_extents - 1;
    return first_reservation + second % places * end_of_extents;
}

long long this_second() {
    return std::chrono::floor<std::chrono::seconds>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// The locks of this process on the farm's file. No call waits.
class FileLocks {
  public:
    explicit FileLocks(const Descriptor& file) : file_(file) {}

    /// Whether no other process has a lock on any of them.
    [[nodiscard]] bool are_free(const Extents& extents) const {
        return std::ranges::all_of(extents, [&](const Extent& extent) {
            auto range = byte_range(extent.start, extent.length, F_WRLCK);
            return control(F_GETLK, range) && range.l_type == F_UNLCK;
        });
    }
    /// Both stop at the first extent that another process has, and keep those before it.
    bool lock_alone(const Extents& extents) const { return set(extents, F_WRLCK); }
    bool lock_shared(const Extents& extents) const { return set(extents, F_RDLCK); }
    void unlock(const Extents& extents) const { set(extents, F_UNLCK); }

  private:
    bool set(const Extents& extents, short type) const {
        return std::ranges::all_of(extents, [&](const Extent& extent) {
            auto range = byte_range(extent.start, extent.length, type);
            return control(F_SETLK, range);
        });
    }

    bool control(int command, struct flock& range) const {
        if (fcntl(file_.get(), command, &range) == 0) return true;
        if (errno == EAGAIN || errno == EACCES) return false;
        fail(ErrorKind::failed, "--part any cannot lock its file: {}; set TILEBIND_MEETING to a folder on a local disk",
             system_message(errno));
    }

    const Descriptor& file_;
};

/// One rank's search for a part. The file's offsets form three regions.
///
/// 1. Holdings. A task holds a part by locking the part's extents. The ranks of one launch share that lock.
/// 2. Reservations, which are the same extents again, further on. A task that finds nothing free locks those of all
///    its parts. Later tasks take no part that is reserved, so a large task is not starved by small ones. A
///    reservation holds for this second and the next, and a waiting task renews it. So that of a stopped task lapses.
/// 3. Launches, each at an offset that a checksum of its name gives. There, each part has a byte for each rank, which
///    that rank locks once it has the part. The byte before them is the right to search for the launch.
///
/// So when `mpiexec -n 2` starts a task, the rank that gets the right to search takes a free part and locks its own
/// byte on it. The other rank sees a part on which a byte of its launch is locked and its own is not, and joins that.
class PartSearch {
  public:
    PartSearch(const Descriptor& file, FarmParts& parts, const Situation& situation)
        : locks_(file),
          parts_(parts),
          rank_(situation.local),
          has_peers_(situation.ranks != 1),
          launch_(offset_of_launch(situation.launch(), parts)) {}

    /// Only looks.
    std::optional<int> first_free() {
        for (int part = 0; part < parts_.count(); ++part)
            if (locks_.are_free(parts_.extents_of(part))) return part;
        return std::nullopt;
    }

    std::optional<int> try_to_take() {
        if (has_peers_) {
            for (int part = 0; part < parts_.count(); ++part)
                if (join(part)) return part;
            if (!locks_.lock_alone(right_to_search())) return std::nullopt;
            // Another rank may have found a part just before it gave up that right.
            for (int part = 0; part < parts_.count(); ++part)
                if (is_joinable(part)) return std::nullopt;
        }
        for (int part = 0; part < parts_.count(); ++part)
            if (take(part)) return part;
        reserve_all();
        return std::nullopt;
    }

    void end() const {
        locks_.unlock({{first_reservation, first_launch - first_reservation - 1}});
        locks_.unlock(right_to_search());
    }

  private:
    static long long offset_of_launch(const Launch& launch, FarmParts& parts) {
        auto name = fmt::format("{} {}", launch.name(), parts.count());
        for (const auto& extent : parts.extents_of(0)) name += fmt::format(" {}+{}", extent.start, extent.length);
        // Three bits less keep the sum a positive offset.
        return first_launch + static_cast<long long>(checksum(name) >> 3);
    }

    [[nodiscard]] Extents right_to_search() const { return {{launch_ - 1, 1}}; }
    [[nodiscard]] Extents all_ranks_on(int part) const { return {{launch_ + part * most_ranks, most_ranks}}; }
    [[nodiscard]] Extents this_rank_on(int part) const { return {{launch_ + part * most_ranks + rank_, 1}}; }

    static Extent reservation_of(Extent extent, long long second) {
        return {reservations_in(second) + extent.start, extent.length};
    }

    bool is_reserved(int part) {
        const auto now = this_second();
        return !locks_.are_free(
            transformed(parts_.extents_of(part), [&](Extent extent) { return reservation_of(extent, now); }));
    }

    [[nodiscard]] bool has_peer_on(int part) const { return !locks_.are_free(all_ranks_on(part)); }
    [[nodiscard]] bool is_joinable(int part) const { return has_peer_on(part) && locks_.are_free(this_rank_on(part)); }

    bool join(int part) {
        if (!is_joinable(part)) return false;
        const auto& extents = parts_.extents_of(part);
        // The other ranks may have ended meanwhile, and another launch have taken the part, so it looks for them again.
        const bool is_still_ours = locks_.lock_shared(extents) && has_peer_on(part);
        if (is_still_ours && locks_.lock_alone(this_rank_on(part))) return true;
        locks_.unlock(extents);
        return false;
    }

    bool take(int part) {
        const auto& extents = parts_.extents_of(part);
        if (is_reserved(part)) return false;
        if (!locks_.lock_alone(extents)) {
            locks_.unlock(extents);
            return false;
        }
        if (!has_peers_) return true;
        // A shared lock lets the launch's other ranks in.
        locks_.lock_shared(extents);
        return locks_.lock_alone(this_rank_on(part));
    }

    /// Every task reserves in ascending order and stops at the first refusal, so one of them always gets on.
    void reserve_all() {
        auto wanted = concatenated(indices_below(parts_.count()), [&](int part) { return parts_.extents_of(part); });
        std::ranges::sort(wanted);
        const auto now = this_second();
        locks_.unlock({{reservations_in(now - 1), end_of_extents}});
        for (const auto extent : wanted)
            if (!locks_.lock_alone({reservation_of(extent, now), reservation_of(extent, now + 1)})) return;
    }

    FileLocks locks_;
    FarmParts& parts_;
    int rank_;
    bool has_peers_;
    long long launch_;
};

int wait_for_part(PartSearch& search, const std::function<void()>& while_waiting) {
    // No lock waits for any one of several. Pauses differ, so that two tasks do not keep taking half of each other's.
    const std::chrono::milliseconds longest(15 + getpid() % 10);
    for (std::chrono::milliseconds pause(1);; pause = std::min(2 * pause, longest)) {
        if (const auto part = search.try_to_take()) {
            search.end();
            return *part;
        }
        if (pause == longest && while_waiting) while_waiting();
        std::this_thread::sleep_for(pause);
    }
}

}  // namespace

std::optional<HeldPart> take_free_part(const Situation& situation) {
    FarmParts parts(situation);
    if (parts.count() == 0) return std::nullopt;
    if (situation.ranks != 1 && situation.launch().name().empty())
        fail(ErrorKind::failed,
             "--part any needs the ranks of a launch to agree on their part, but nothing names their launch; name it "
             "with --part I/N");
    const auto file = open_farm_file(situation.environment);
    PartSearch search(*file, parts, situation);
    const auto& call = situation.call();
    const auto number =
        call.purpose == Purpose::dry_run ? search.first_free() : wait_for_part(search, call.while_waiting);
    auto part = parts.part(number.value_or(0));
    part.is_free = number.has_value();
    return HeldPart{part, file};
}

}  // namespace tilebind
