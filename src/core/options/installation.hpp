#pragma once

#include <string>

namespace tilebind {

/// etc/tilebind.conf of the installation that this very code was loaded from, wherever that has been moved.
std::string installed_site_file();

}  // namespace tilebind
