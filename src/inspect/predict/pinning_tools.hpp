#pragma once

#include "predict/simulated_run.hpp"

// Wrappers that are known by their names.
namespace tilebind {

/// Applies the `taskset` or `numactl` that `words` are, without the command behind them.
void run_pinning_tool(const Node& node, std::span<const Word> words, StartingRank& rank, LineLayout& layout);
bool is_site_script(const Node& node, std::string_view name);
/// Applies a GPU script that a site publishes. False for any other name.
bool run_site_script(const Node& node, std::string_view name, StartingRank& rank, LineLayout& layout);

}  // namespace tilebind
