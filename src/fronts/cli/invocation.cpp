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
    auto node = source.empty() ? discover(environment) : load_node(source, environment);
    append(node.site, settings().site_facts());
    return node;
}

void say(std::string_view message) {
    // Nobody may be reading any more, and the program must start all the same.
    const auto handler = std::signal(SIGPIPE, SIG_IGN);
    write_all(STDERR_FILENO, fmt::format("tilebind: {}\n", printable(message)));
    std::signal(SIGPIPE, handler);
}

}  // namespace tilebind::cli
