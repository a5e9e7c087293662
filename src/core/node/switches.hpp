#pragma once

#include "tilebind/node.hpp"

namespace tilebind {

/// The root bus at the top of a path; empty if unknown.
inline std::string host_bridge_of(const Bridges& bridges) { return bridges.empty() ? "" : bridges.front(); }

/// The upstream port of the outermost PCIe switch on a path; empty for a device that hangs on a root port.
inline std::string switch_of(const Bridges& bridges) { return bridges.size() > 2 ? bridges[2] : ""; }

}  // namespace tilebind
