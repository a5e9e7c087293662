#pragma once

#include <string>
#include <string_view>

namespace tilebind {

/// A script without what editors, terminals and web pages add to it. Lines keep their numbers.
std::string plain_script(std::string_view script);

}  // namespace tilebind
