#pragma once

#include "place/layout.hpp"

// What is added to the cores of numbered slots.
namespace tilebind {

/// A rank that arrived on cores of its own keeps as many, and a share grows to hold `threads` if it can: by its cores'
/// other hardware threads, and then by idle cores.
///
/// The idle cores are first dealt out evenly, and a rank takes only of its own deal. So ranks that know nothing of
/// each other's pins and thread counts never take the same core.
Layout with_grown_shares(const Node& node, int threads, Layout layout);
/// For `--share-cores`: ranks whose devices have the same local cores all get those, with every hardware thread.
Layout with_shared_cores(const Node& node, Layout layout);

}  // namespace tilebind
