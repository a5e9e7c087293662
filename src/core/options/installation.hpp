#pragma once

#include <optional>
#include <string>

namespace tilebind {

/// The folder of the installation that this very code belongs to, wherever that has been moved. A launcher may start a
/// copy of the command, as PALS does, and that belongs to the installation of the same file on the PATH.
/// Empty for a folder that everyone can write to, since anyone could put a site's file or a program there.
std::optional<std::string> installation_prefix();

/// Its etc/tilebind.conf.
std::optional<std::string> installed_site_file();

}  // namespace tilebind
