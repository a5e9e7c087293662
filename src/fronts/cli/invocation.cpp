#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include <csignal>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "tilebind/limits.hpp"
#include "tilebind/probe.hpp"

namespace tilebind::cli {

const Settings& Invocation::settings() const {
    if (!read_settings) read_settings.emplace(environment, typed_settings);
    return *read_settings;
}

Node Invocation::node() const {
    if (get("node") == "") refuse("--node is empty; name a node, or leave the option out for this machine");
    const auto source = settings().node_source();
    return source.empty() ? discover(environment) : load_node(source, environment);
}

void say(std::string_view message) {
    // Nobody may be reading any more, and the program must start all the same.
    const auto handler = std::signal(SIGPIPE, SIG_IGN);
    write_all(STDERR_FILENO, fmt::format("tilebind: {}\n", printable(message)));
    std::signal(SIGPIPE, handler);
}

void save_file(const std::string& path, std::string_view content) {
    constexpr mode_t as_umask_allows = 0666;
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, as_umask_allows));
    if (!file || !write_all(file.get(), content))
        refuse("cannot write {}: {}; choose another place", shown(path), system_message(errno));
}

}  // namespace tilebind::cli
