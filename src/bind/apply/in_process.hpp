#pragma once

#include <utility>

#include "plan/defaults.hpp"
#include "tilebind/launch.hpp"

// Binding from inside the program, in two steps. Preparing may wait for other processes, and changes nothing in this
// one. `environment` is this process's.
namespace tilebind {

/// The node that a caller named, or else the default.
Node node_for(std::string_view source, const Environment& environment);

struct PreparedBinding {
    Assignment assignment;
    Binding binding;
    std::vector<int> default_thread_counts;
};

/// As for `bind`. `while_waiting` is called again and again while no part is free, and may throw.
PreparedBinding prepare_binding(const Options& asked, const Environment& environment, RankOverride given,
                                std::string_view node_source, const std::function<void()>& while_waiting = {});

/// As for `bind_among`. It calls the exchange at most once, and `exchanging_once` sees to the rest.
PreparedBinding prepare_binding_among(const Options& asked, const Environment& environment, const NodeRanks& peers,
                                      std::string_view node_source);
/// As for `bind_near`.
PreparedBinding prepare_binding_near(const Options& asked, const Environment& environment, std::string_view device,
                                     std::string_view node_source);

/// The other ranks wait in the exchange, so this one must come once, whether `work` has a use for it or fails.
auto exchanging_once(const Exchange& exchange, auto work) {
    if (!exchange) return work(exchange);
    bool exchanged = false;
    const Exchange once = [&](const std::string& line) {
        return std::exchange(exchanged, true) ? std::vector<std::string>{} : exchange(line);
    };
    try {
        auto result = work(once);
        once("");
        return result;
    } catch (...) {
        once("");
        throw;
    }
}

/// Binds this process, sets its variables and tells its thread pools. If it throws, the process is as it was.
Assignment apply_prepared(const PreparedBinding& prepared);

}  // namespace tilebind
