#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tilebind/audit.hpp"

namespace tilebind {

/// A report line taken apart. The two long parts repeat from host to host, so they stay text until one is new.
struct ReportText {
    Report report;  ///< Without its placement.
    std::string_view placement;
    std::string_view node;
};

/// Where the first report in `line` starts, after any prefix from the launcher; npos if it holds none.
std::size_t find_report(std::string_view line);
/// Whether a line without the start of a report is the tail of one.
bool is_report_fragment(std::string_view line);
/// Empty if damaged. Throws for a later format version.
std::optional<ReportText> split_report(std::string_view text);
std::optional<Placement> parse_placement(const Node& node, std::string_view json);

}  // namespace tilebind
