#pragma once

#include "tilebind/settings.hpp"

namespace tilebind {

/// With its name and a switch's value in their one spelling, and a negated switch as "false". Throws for a bad name or
/// value.
Setting checked(Setting setting);
/// Its name, without any "no-".
std::string_view option_of(const Setting& setting);
/// Lines of `key = value`: options, and facts about the site.
std::vector<Setting> parse_site_file(std::string_view text, const std::string& path);
/// Prefixes the source, if there is one.
[[noreturn]] void refuse_from(const std::string& source, std::string_view message);

}  // namespace tilebind
