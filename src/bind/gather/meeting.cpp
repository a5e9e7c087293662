#include "gather/meeting.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <map>
#include <thread>
#include <tuple>

#include "base/checksum.hpp"
#include "base/text.hpp"
#include "gather/roster.hpp"
#include "launchers/launch.hpp"
#include "probe/common_folder.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::string_view meeting_prefix = "meeting-";
/// For files whose launcher's process cannot be looked up.
constexpr long kept_seconds = 3600;

/// A file is named "meeting-NAMESPACE-PID-START-KEY.ROUND", and is old once that process of the launcher has ended.
bool is_old(const CommonFolder& folder, const std::string& name, std::string_view own_namespace) {
    const auto fields = split(name, '-');
    if (const auto pid = fields.size() == 5 && fields[1] == own_namespace ? whole_number(fields[2]) : std::nullopt) {
        const auto launcher = living_process(*pid);
        return !launcher || std::to_string(launcher->started) != fields[3];
    }
    struct stat status {};
    if (fstatat(folder.descriptor.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return false;
    return status.st_mtime + kept_seconds < time(nullptr);
}

void sweep(const CommonFolder& folder) {
    const auto own_namespace = std::to_string(pid_namespace());
    for (const auto& name : list_folder(folder.path))
        if (name.starts_with(meeting_prefix) && is_old(folder, name, own_namespace))
            unlinkat(folder.descriptor.get(), name.c_str(), 0);
}

/// The last few rounds of a launch are kept, which is enough for a rank that is some calls behind.
int first_kept_round(const std::vector<int>& rounds) {
    constexpr int kept_rounds = 4;
    return rounds.empty() ? 0 : std::max(rounds.front(), rounds.back() + 1 - kept_rounds);
}

/// Removes the others, and returns the first that is left.
int trim_rounds(const CommonFolder& folder, const std::string& stem) {
    const auto rounds = numbered_entries(folder.path, stem + '.');
    const int first = first_kept_round(rounds);
    for (const int round : rounds)
        for (const char* suffix : {"", ".verdict"})
            if (round < first)
                unlinkat(folder.descriptor.get(), fmt::format("{}.{}{}", stem, round, suffix).c_str(), 0);
    return first;
}

/// One meeting of a launch's ranks. It has two files.
///
/// The roster has a line from each rank that has come. While a rank waits, it locks two bytes of the roster. That of
/// its number keeps out the same rank of another launch with the same name. That of its line shows the others that the
/// line is no leftover of a rank that was killed.
///
/// The verdict lists the ranks that count. It is written by the first rank that sees all of them waiting, or else by
/// the first whose patience ends. It appears at one stroke and never changes, so all ranks act on the same list. If
/// ranks 0 and 1 of three wait in vain, the verdict has those two. When rank 2 comes after all, it reads that, and
/// knows that it was left out.
class Round {
  public:
    Round(const CommonFolder& folder, const Observation& observation, std::string_view entry, std::uint64_t key,
          const std::string& stem, int number)
        : folder_(folder),
          rank_(observation.job.rank.local),
          ranks_(observation.job.rank.local_size),
          wait_(observation.call.asked.request.wait),
          origin_(observation.job.launch->origin),
          key_(key),
          stem_(stem),
          number_(number),
          own_(roster_line(key, rank_,
                           fmt::format("{}.{}{} {}", origin_.pid, origin_.started,
                                       observation.call.purpose == Purpose::dry_run ? "?" : "", entry))) {}

    /// Empty if the round is another launch's, or that of an earlier call.
    [[nodiscard]] std::optional<Gathered> attend() const {
        if (is_decided()) return result_for_latecomer();
        auto roster = open_in(folder_.descriptor, name_, O_RDWR | O_APPEND | O_CREAT | O_EXCL);
        const bool is_first_to_come = static_cast<bool>(roster);
        if (!roster && errno != EEXIST) return write_failure();
        if (!roster) roster = open_in(folder_.descriptor, name_, O_RDWR | O_APPEND);
        if (is_outdated()) return std::nullopt;
        if (!is_private(roster, S_IFREG))
            return failure(fmt::format("{}/{} is not this user's to write", folder_.path, name_));

        const bool has_namesake = !lock(roster, rank_) && errno == EAGAIN;
        if (has_namesake) return std::nullopt;
        if (!lock(roster, offset_of(own_))) return write_failure();
        if (!append_within_limit(roster, roster_text(own_))) return write_failure();
        if (is_first_to_come) sweep(folder_);

        publish_if_full(roster);
        if (wait_for_verdict(roster)) return result();
        const RoundVerdict last{ticks_since_boot(), present(roster, text_of(roster))};
        const bool is_full = count_of(last.lines) == ranks_;
        if (is_full || !own_.is_dry_run()) publish(last);
        if (is_decided()) return result();
        return is_full ? failure(fmt::format("{} cannot be written", folder_.path)) : gathered(last);
    }

  private:
    static off_t offset_of(const RosterLine& line) {
        return limits::ranks_per_node + static_cast<off_t>(line.seal >> 2);
    }

    static bool lock(const Descriptor& file, off_t offset) {
        auto range = byte_range(offset);
        return fcntl(file.get(), F_OFD_SETLK, &range) == 0;
    }

    /// A faster rank may have removed this round since it was listed. Nobody would come to it a second time.
    [[nodiscard]] bool is_outdated() const {
        return number_ < first_kept_round(numbered_entries(folder_.path, stem_ + '.'));
    }

    [[nodiscard]] bool is_decided() const {
        struct stat status {};
        return fstatat(folder_.descriptor.get(), verdict_name_.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
    }

    static std::string text_of(const Descriptor& roster) {
        lseek(roster.get(), 0, SEEK_SET);
        return read_all(roster).value_or("");
    }

    /// The lines in `text` of the ranks that are waiting now, by rank.
    [[nodiscard]] std::vector<RosterLine> present(const Descriptor& roster, std::string_view text) const {
        std::map<int, RosterLine> waiting{{own_.rank, own_}};
        for (auto& line : parse_roster(key_, ranks_, text)) {
            auto range = byte_range(offset_of(line));
            if (fcntl(roster.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK)
                waiting.emplace(line.rank, line);
        }
        return transformed(waiting, [](const auto& entry) { return entry.second; });
    }

    void publish_if_full(const Descriptor& roster) const {
        const auto text = text_of(roster);
        // Counting is far cheaper than asking for every lock.
        if (std::ranges::count(text, '\n') < 2 * ranks_) return;
        if (auto lines = present(roster, text); count_of(lines) == ranks_)
            publish({ticks_since_boot(), std::move(lines)});
    }

    /// Of several ranks that do so at once, the first to link wins.
    void publish(const RoundVerdict& verdict) const {
        const int folder = folder_.descriptor.get();
        const auto draft = fmt::format("{}.draft{}", name_, rank_);
        unlinkat(folder, draft.c_str(), 0);
        if (const auto file = open_in(folder_.descriptor, draft, O_WRONLY | O_CREAT | O_EXCL);
            file && append_within_limit(file, verdict_text(key_, verdict)))
            std::ignore = linkat(folder, draft.c_str(), folder, verdict_name_.c_str(), 0);
        unlinkat(folder, draft.c_str(), 0);
    }

    /// Each arrival starts the wait anew, but no more often than there are ranks.
    [[nodiscard]] bool wait_for_verdict(const Descriptor& roster) const {
        const auto patience = std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(wait_));
        auto deadline = Clock::now() + patience;
        auto size = lseek(roster.get(), 0, SEEK_END);
        int renewals = ranks_;
        constexpr auto longest_pause = 16000us;
        auto pause = std::min(ranks_ * 250us, longest_pause);
        while (!is_decided()) {
            const auto new_size = lseek(roster.get(), 0, SEEK_END);
            if (new_size != size && renewals > 0) {
                deadline = Clock::now() + std::max<Clock::duration>(patience, pause);
                --renewals;
            }
            size = new_size;
            if (Clock::now() >= deadline) return false;
            std::this_thread::sleep_for(pause);
            pause = std::min(pause * 3 / 2, longest_pause);
        }
        return true;
    }

    [[nodiscard]] Gathered failure(std::string cause) const { return {{}, std::move(cause), rank_ == 0}; }

    [[nodiscard]] Gathered gathered(const RoundVerdict& verdict) const {
        std::vector<std::string> entries(ranks_);
        for (const auto& line : verdict.lines) entries[line.rank] = line.entry();
        return gathered_from(std::move(entries), rank_, wait_);
    }

    [[nodiscard]] Gathered write_failure() const {
        return failure(fmt::format("{} cannot be written: {}", folder_.path, system_message(errno)));
    }

    [[nodiscard]] Gathered damaged() const {
        return failure(fmt::format("{}/{} is damaged", folder_.path, verdict_name_));
    }

    [[nodiscard]] std::optional<RoundVerdict> read_verdict() const {
        const auto file = open_in(folder_.descriptor, verdict_name_, O_RDONLY);
        if (!is_private(file, S_IFREG)) return std::nullopt;
        return parse_verdict(key_, ranks_, read_all(file).value_or(""));
    }

    /// Whether the verdict lists another process, or another entry, under this rank's number.
    [[nodiscard]] bool lists_namesake(const RoundVerdict& verdict) const {
        return std::ranges::any_of(verdict.lines, [&](const RosterLine& line) {
            return line.rank == rank_ && (line.origin() != own_.origin() || line.entry() != own_.entry());
        });
    }

    [[nodiscard]] std::optional<Gathered> result() const {
        const auto verdict = read_verdict();
        if (!verdict) return damaged();
        if (lists_namesake(*verdict)) return std::nullopt;
        return gathered(*verdict);
    }

    [[nodiscard]] std::optional<Gathered> result_for_latecomer() const {
        const auto verdict = read_verdict();
        if (!verdict && is_outdated()) return std::nullopt;
        if (!verdict) return damaged();
        if (lists_namesake(*verdict)) return std::nullopt;
        // A rank that began only after the verdict belongs to a later launch of the same name.
        if (!holds(verdict->lines, rank_, &RosterLine::rank) && origin_.started > verdict->ticks) return std::nullopt;
        // A round of dry runs alone serves no later call.
        if (std::ranges::all_of(verdict->lines, &RosterLine::is_dry_run)) return std::nullopt;
        const auto roster = open_in(folder_.descriptor, name_, O_RDWR | O_APPEND);
        const auto is_earlier_call = [&](const RosterLine& line) {
            return line.rank == rank_ && line.origin() == own_.origin() && !line.is_dry_run();
        };
        if (std::ranges::any_of(parse_roster(key_, ranks_, text_of(roster)), is_earlier_call)) return std::nullopt;
        // The line sends this rank's next call on to the next round.
        if (!append_within_limit(roster, roster_text(own_))) return std::nullopt;
        return gathered(*verdict);
    }

    const CommonFolder& folder_;
    int rank_;
    int ranks_;
    double wait_;
    const Process& origin_;
    std::uint64_t key_;
    const std::string& stem_;
    int number_;
    std::string name_ = fmt::format("{}.{}", stem_, number_);
    std::string verdict_name_ = name_ + ".verdict";
    RosterLine own_;
};

}  // namespace

Gathered meet(const Observation& observation, std::string_view entry) {
    const auto& [rank, launch] = std::tie(observation.job.rank, *observation.job.launch);
    const auto failure = [first = rank.local == 0](std::string cause) { return Gathered{{}, std::move(cause), first}; };
    if (!launch.starts_together()) return failure(rank.launcher + " starts them one by one");
    if (rank.local_size == rank_per_device) return failure(rank.launcher + " does not tell their number (--ranks)");
    if (launch.name().empty()) return failure("nothing names their launch");
    const auto folder = common_folder(observation.call.environment, true);
    if (!folder.descriptor) return failure(folder.fault);
    const auto key = checksum(
        fmt::format("{} {} {}", read_value("/proc/sys/kernel/random/boot_id"), rank.local_size, launch.name()));
    const auto starter = launch.naming_process();
    const auto stem = starter ? fmt::format("{}{}-{}-{}-{:016x}", meeting_prefix, pid_namespace(), starter->pid,
                                            starter->started, key)
                              : fmt::format("{}{:016x}", meeting_prefix, key);
    for (int round = trim_rounds(folder, stem);; ++round)
        if (auto result = Round(folder, observation, entry, key, stem, round).attend()) return std::move(*result);
}

}  // namespace tilebind
