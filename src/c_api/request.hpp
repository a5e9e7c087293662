#pragma once

#include <string>
#include <vector>

#include "tilebind.h"
#include "tilebind/settings.hpp"

/// Kept as typed, since the defaults below them depend on the environment that they come to be used in.
struct tilebind_request {
    std::vector<tilebind::Setting> typed;
};

namespace tilebind::c_api {

Settings settings_of(const tilebind_request* request, const Environment& environment);
/// The node that a caller named, or else the request's or the site's.
std::string node_source(const char* given, const Environment& environment, const tilebind_request* request = nullptr);

}  // namespace tilebind::c_api
