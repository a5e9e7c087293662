#pragma once

#include "decide/situation.hpp"

namespace tilebind {

/// The one decision behind `run`, `bind()`, the plugins and the audit. It is a function of its arguments alone.
/// `options` are the situation's `layered_options`, and `gathered` holds every rank's `entry_for_peers`.
Assignment decide(const Situation& situation, const Options& options, const Gathered& gathered);

}  // namespace tilebind
