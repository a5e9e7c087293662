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
#include "gather/common_folder.hpp"
#include "gather/roster.hpp"
#include "launchers/launch.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::string_view meeting_prefix = "meeting-";
/// For files whose launcher's process cannot be looked up.
constexpr long kept_seconds = 3600;

/// A file is named "meeting-NAMESPACE-PID-START-KEY.ROUND", and is old once that process of the launcher has ended.
void sweep(const CommonFolder& folder) {
    const auto space = std::to_string(pid_namespace());
    for (const auto& name : list_folder(folder.path)) {
        if (!name.starts_with(meeting_prefix)) continue;
        const auto fields = split(name, '-');
        const auto pid = fields.size() == 5 && fields[1] == space ? whole_number(fields[2]) : std::nullopt;
        const auto launcher = pid ? living_process(*pid) : std::nullopt;
        struct stat status {};
        const bool is_old = pid ? !launcher || std::to_string(launcher->started) != fields[3]
                                : fstatat(folder.descriptor.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                                      status.st_mtime + kept_seconds < time(nullptr);
        if (is_old) unlinkat(folder.descriptor.get(), name.c_str(), 0);
    }
}

/// Removes all but the last few rounds of a launch, which is enough for a rank that is some calls behind. Returns the
/// first that is left.
int trim_rounds(const CommonFolder& folder, const std::string& stem) {
    constexpr int kept_rounds = 4;
    const auto rounds = numbered_entries(folder.path, stem + '.');
    const int first = rounds.empty() ? 0 : std::max(rounds.front(), rounds.back() + 1 - kept_rounds);
    for (const int round : rounds)
        for (const char* suffix : {"", ".verdict"})
            if (round < first)
                unlinkat(folder.descriptor.get(), fmt::format("{}.{}{}", stem, round, suffix).c_str(), 0);
    return first;
}

/// One roster and its verdict. A waiting rank locks two bytes of the roster: that of its number, which keeps a namesake
/// out, and that of its line, which shows that the line is no leftover.
class Round {
  public:
    Round(const CommonFolder& folder, const Observation& observation, std::string_view entry, bool dry_run,
          std::uint64_t key, std::string name)
        : folder_(folder),
          rank_(observation.job.rank.local),
          ranks_(observation.job.rank.local_size),
          wait_(observation.asked.request.wait),
          origin_(observation.job.launch->origin),
          key_(key),
          name_(std::move(name)),
          own_(roster_line(key, rank_,
                           fmt::format("{}.{}{} {}", origin_.pid, origin_.started, dry_run ? "?" : "", entry))) {}

    /// Empty if the round is another launch's, or that of an earlier call.
    [[nodiscard]] std::optional<Gathered> attend() const {
        if (is_decided()) return result(false);
        bool made = true;
        const auto roster = [&] {
            if (auto fresh = open_in(folder_.descriptor, name_, O_RDWR | O_APPEND | O_CREAT | O_EXCL)) return fresh;
            if (errno != EEXIST) return Descriptor(-1);
            made = false;
            return open_in(folder_.descriptor, name_, O_RDWR | O_APPEND);
        }();
        if (!roster && made)
            return failure(fmt::format("{} cannot be written: {}", folder_.path, system_message(errno)));
        if (!is_private(roster, S_IFREG))
            return failure(fmt::format("{}/{} is not this user's to write", folder_.path, name_));
        if (!lock(roster, rank_) && errno == EAGAIN) return std::nullopt;
        if (!lock(roster, offset_of(own_)) || !append_within_limit(roster, roster_text(own_)))
            return failure(fmt::format("{} cannot be written: {}", folder_.path, system_message(errno)));
        if (made) sweep(folder_);
        publish_if_full(roster);
        if (wait_for_verdict(roster)) return result(true);
        const RoundVerdict last{ticks_since_boot(), present(roster, text_of(roster))};
        if (!own_.is_dry_run() || count_of(last.lines) == ranks_) publish(last);
        if (is_decided()) return result(true);
        return count_of(last.lines) < ranks_ ? gathered(last)
                                             : failure(fmt::format("{} cannot be written", folder_.path));
    }

  private:
    static off_t offset_of(const RosterLine& line) {
        return limits::ranks_per_node + static_cast<off_t>(line.seal >> 2);
    }

    static bool lock(const Descriptor& file, off_t offset) {
        auto range = byte_range(offset);
        return fcntl(file.get(), F_OFD_SETLK, &range) == 0;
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
        for (auto pause = std::min(ranks_ * 250us, 16000us); !is_decided(); pause = std::min(pause * 3 / 2, 16000us)) {
            const auto before = std::exchange(size, lseek(roster.get(), 0, SEEK_END));
            const bool grew = size != before;
            if (grew && renewals-- > 0) deadline = Clock::now() + std::max<Clock::duration>(patience, pause);
            if (Clock::now() >= deadline) return false;
            std::this_thread::sleep_for(pause);
        }
        return true;
    }

    [[nodiscard]] Gathered failure(std::string cause) const { return {{}, std::move(cause), rank_ == 0}; }

    [[nodiscard]] Gathered gathered(const RoundVerdict& verdict) const {
        std::vector<std::string> entries(ranks_);
        for (const auto& line : verdict.lines) entries[line.rank] = line.entry();
        return gathered_from(std::move(entries), rank_, wait_);
    }

    /// False if an earlier call of this rank has had the round. A dry run has it only if all ranks' calls were dry.
    [[nodiscard]] bool join_late(const std::vector<RosterLine>& present) const {
        const auto roster = open_in(folder_.descriptor, name_, O_RDWR | O_APPEND);
        const auto lines = parse_roster(key_, ranks_, text_of(roster));
        const auto is_earlier_call = [&](const RosterLine& line) {
            return line.rank == rank_ && line.origin() == own_.origin() && !line.is_dry_run();
        };
        return !std::ranges::all_of(present, &RosterLine::is_dry_run) && std::ranges::none_of(lines, is_earlier_call) &&
               append_within_limit(roster, roster_text(own_));
    }

    [[nodiscard]] std::optional<Gathered> result(bool has_waited) const {
        const auto file = open_in(folder_.descriptor, verdict_name_, O_RDONLY);
        const auto verdict =
            is_private(file, S_IFREG) ? parse_verdict(key_, ranks_, read_all(file).value_or("")) : std::nullopt;
        if (!verdict) return failure(fmt::format("{}/{} is damaged", folder_.path, verdict_name_));
        const auto& lines = verdict->lines;
        const auto mine = std::ranges::find(lines, own_.rank, &RosterLine::rank);
        const bool is_another =
            mine != lines.end() && (mine->origin() != own_.origin() || mine->entry() != own_.entry());
        // A rank that began only after the verdict belongs to a later launch of the same name.
        const bool is_later = mine == lines.end() && origin_.started > verdict->ticks;
        if (is_another || (!has_waited && (is_later || !join_late(lines)))) return std::nullopt;
        return gathered(*verdict);
    }

    const CommonFolder& folder_;
    int rank_;
    int ranks_;
    double wait_;
    const Process& origin_;
    std::uint64_t key_;
    std::string name_;
    std::string verdict_name_ = name_ + ".verdict";
    RosterLine own_;
};

}  // namespace

Gathered meet(const Observation& observation, std::string_view entry, bool dry_run) {
    const auto& [rank, launch] = std::tie(observation.job.rank, *observation.job.launch);
    const auto failure = [first = rank.local == 0](std::string cause) { return Gathered{{}, std::move(cause), first}; };
    if (!launch.starts_together()) return failure(rank.launcher + " starts them one by one");
    if (rank.local_size == rank_per_device) return failure(rank.launcher + " does not tell their number (--ranks)");
    if (launch.name().empty()) return failure("nothing names their launch");
    const auto folder = common_folder(observation.environment, true);
    if (!folder.descriptor) return failure(folder.fault);
    const auto key = checksum(
        fmt::format("{} {} {}", read_value("/proc/sys/kernel/random/boot_id"), rank.local_size, launch.name()));
    const auto starter = launch.naming_process();
    const auto stem = starter ? fmt::format("{}{}-{}-{}-{:016x}", meeting_prefix, pid_namespace(), starter->pid,
                                            starter->started, key)
                              : fmt::format("{}{:016x}", meeting_prefix, key);
    for (int round = trim_rounds(folder, stem);; ++round)
        if (auto result = Round(folder, observation, entry, dry_run, key, fmt::format("{}.{}", stem, round)).attend())
            return std::move(*result);
}

}  // namespace tilebind
