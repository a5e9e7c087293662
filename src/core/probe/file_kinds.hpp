#pragma once

#include <optional>
#include <string_view>

namespace tilebind {

/// For a file that people give in place of a node: what it is, and the way out.
std::optional<std::string_view> other_kind_of_file(std::string_view content);

}  // namespace tilebind
