#pragma once

#include <string>
#include <vector>

#include "tilebind/audit.hpp"
#include "tilebind/explain.hpp"
#include "tilebind/live.hpp"
#include "tilebind/names.hpp"

// Each command's output for people.
namespace tilebind {

/// Columns as wide as their widest cell; one that is empty throughout takes no room.
std::string aligned(std::vector<std::vector<std::string>> rows);
/// The node's name, and that it is a model if it is one.
std::string node_title(const Node& node);
std::string plan_table(const Node& node, const std::vector<Share>& shares);
std::string view_tree(const Node& node, const View& view);
std::string name_table(const Node& node, const View& view, DeviceId device, const std::vector<Name>& spelled,
                       const Variables& isolating);
std::string explanation_text(const Explanation& explanation);
std::string verdict_text(const JobVerdict& verdict);
std::string info_table(const DeviceInfo& info);

}  // namespace tilebind
