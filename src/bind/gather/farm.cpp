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
#include "decide/farm_parts.hpp"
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
///    its parts. Later tasks take no part that is reserved, so a large task is not starved by small ones.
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
        locks_.unlock({{end_of_extents, end_of_extents}});
        locks_.unlock(right_to_search());
    }

  private:
    static long long offset_of_launch(const Launch& launch, FarmParts& parts) {
        auto name = fmt::format("{} {}", launch.name(), parts.count());
        for (const auto& extent : parts.extents_of(0)) name += fmt::format(" {}+{}", extent.start, extent.length);
        // Two bits less keep the sum a positive offset.
        return 2 * end_of_extents + static_cast<long long>(checksum(name) >> 2);
    }

    [[nodiscard]] Extents right_to_search() const { return {{launch_ - 1, 1}}; }
    [[nodiscard]] Extents all_ranks_on(int part) const { return {{launch_ + part * most_ranks, most_ranks}}; }
    [[nodiscard]] Extents this_rank_on(int part) const { return {{launch_ + part * most_ranks + rank_, 1}}; }

    Extents reservation_of(int part) {
        auto extents = parts_.extents_of(part);
        for (auto& extent : extents) extent.start += end_of_extents;
        return extents;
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
        if (!locks_.are_free(reservation_of(part))) return false;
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
        auto wanted = concatenated(indices_below(parts_.count()), [&](int part) { return reservation_of(part); });
        std::ranges::sort(wanted);
        locks_.lock_alone(wanted);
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
