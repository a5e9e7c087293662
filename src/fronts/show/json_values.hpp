#pragma once

// What the files that write JSON share.

#include <nlohmann/json.hpp>

#include "tilebind/node.hpp"

namespace tilebind {

using Json = nlohmann::ordered_json;

/// As one line.
std::string dumped(const Json& json);
Json text_or_null(const std::string& text);
Json devices_list(const Node& node, const std::vector<DeviceId>& devices);

}  // namespace tilebind
