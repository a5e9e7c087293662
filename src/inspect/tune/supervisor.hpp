#pragma once

#include <csignal>
#include <functional>
#include <set>
#include "probe/processes.hpp"

namespace tilebind {

/// Starts one command at a time, and sees to it that nothing is left of it.
///
/// A run's processes are this one's descendants, orphans included. On this node they are also those that carry the
/// run's variable, since a scheduler's daemon starts ranks that descend from nobody here.
class Supervisor {
  public:
    /// Until it ends, the signals that would end this process only set `is_interrupted`.
    Supervisor();
    Supervisor(const Supervisor&) = delete;
    Supervisor& operator=(const Supervisor&) = delete;
    ~Supervisor();

    /// The command gets a session of its own, and writes to `output`. If the standard input is a file, each run reads
    /// it from the same place. Any other input could serve only one run, so none gets it.
    void start(std::vector<std::string> command, const Environment& environment, int output);
    /// Its status as `waitpid` gives it, once it has ended. Returns earlier for an interrupt.
    std::optional<int> wait(double seconds);
    /// The memory that the run's processes have to themselves on this node now.
    std::uint64_t memory_in_use();
    /// Ends whatever still runs, the launchers first, so that they can end their ranks on other nodes.
    void stop();

    [[nodiscard]] bool is_interrupted() const { return signal_ != 0; }
    [[nodiscard]] int signal() const { return signal_; }

  private:
    void take_signals(double seconds);
    std::vector<pid_t> processes_of_run();
    void end_all(const std::function<std::vector<pid_t>()>& find, int number);

    sigset_t watched_{};
    sigset_t earlier_mask_{};
    int signal_ = 0;
    off_t input_start_;  // Negative unless the input is a file.

    pid_t command_ = 0;
    std::optional<int> status_;
    std::string order_;          // The value of the run's variable.
    std::set<pid_t> strangers_;  // Those that were there before the run.
};

}  // namespace tilebind
