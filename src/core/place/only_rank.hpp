#pragma once

#include "place/layout.hpp"

// A node's only rank may be a launcher, a server or a wrapper of either, so there is nothing to divide.
namespace tilebind {

/// If the layout is that of such a rank, gives it all the devices in play, unless an option counts them.
Layout with_only_ranks_devices(const Node& node, const View& inherited, Layout layout);

}  // namespace tilebind
