#pragma once

#include <sys/types.h>
#include <optional>
#include <string>
#include "tilebind/environment.hpp"

namespace tilebind {

/// The folder of one daemon of NVIDIA's MPS. Beside the daemon's pipes and logs it has a file for each client, which
/// is named for its process. Whoever adds a client or stops the daemon must hold the folder's lock.
class MpsFolder {
  public:
    explicit MpsFolder(std::string path) : path_(std::move(path)) {}

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] bool has_daemon() const;
    /// Starts the daemon with these variables, unless it runs. Returns why it does not answer; nothing if it does.
    [[nodiscard]] std::optional<std::string> start_daemon(const Environment& environment) const;

    [[nodiscard]] bool add_client(pid_t pid) const;
    /// Whether a client lives. A worker that outlives its rank becomes one.
    [[nodiscard]] bool is_in_use() const;

    /// Asks the daemon to end, and then does as `destroy`.
    void stop_and_remove(const Environment& environment) const;
    /// Kills what is left of the daemon, its servers and its commands, and removes the folder.
    void destroy() const;

  private:
    [[nodiscard]] bool control(const Environment& environment, const std::string& line) const;

    std::string path_;
};

}  // namespace tilebind
