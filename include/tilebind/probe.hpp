#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tilebind/environment.hpp"
#include "tilebind/node.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

/// This machine, from hwloc and sysfs. Starts no GPU driver.
Node discover(const Environment& environment);

/// The node that `source` names: a built-in model, "pvc:CxT", or a file: a snapshot, hwloc XML or the output of
/// `nvidia-smi topo -m`.
/// An empty source means TILEBIND_NODE or, without it, this machine.
Node load_node(std::string_view source, const Environment& environment);
/// As `load_node`. For this machine it also reads what no plan needs: PCIe links, offline CPUs and every port's rate.
Node inspect_node(std::string_view source, const Environment& environment);

std::vector<std::string> model_names();

inline constexpr int snapshot_version = 1;
std::string to_snapshot(const Node& node, bool one_line = false);
/// `what` names the source in errors.
Node from_snapshot(std::string_view json, std::string_view what = "the snapshot");
Node from_hwloc_xml(std::string_view xml, std::string_view what = "the XML");

}  // namespace tilebind
#pragma GCC visibility pop
