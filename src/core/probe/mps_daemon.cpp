#include "probe/mps_daemon.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>

#include "base/files.hpp"
#include "base/text.hpp"
#include "probe/processes.hpp"

namespace tilebind {
namespace {

/// Anyone can make NVIDIA's default folder, and another user's daemon serves only that user.
bool is_own_or_roots(const std::string& path) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0);
}

}  // namespace

// A daemon leaves its socket behind, so only a connection shows that it lives.
std::optional<MpsDaemon> find_mps_daemon(const Environment& environment) {
    const auto chosen = environment.get(mps_pipe_variable).value_or("");
    MpsDaemon daemon{std::string(chosen.empty() ? "/tmp/nvidia-mps" : chosen)};
    const auto path = daemon.folder + "/control";
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    if (path.size() >= sizeof(address.sun_path) || !is_own_or_roots(path)) return std::nullopt;
    path.copy(address.sun_path, path.size());
    const Descriptor link(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    // EAGAIN is a daemon that many ranks call at once.
    if (connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 && errno != EAGAIN)
        return std::nullopt;
    ucred peer{};
    socklen_t size = sizeof(peer);
    getsockopt(link.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    daemon.pid =
        peer.pid > 0 ? peer.pid : whole_number(read_value(daemon.folder + "/nvidia-cuda-mps-control.pid")).value_or(0);
    if (daemon.pid > 0) daemon.variables = environment_of(daemon.pid);
    return daemon;
}

}  // namespace tilebind
