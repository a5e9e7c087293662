#include "cli/drawing.hpp"

#include <unistd.h>

namespace tilebind::cli {

std::string drawing(const Invocation& invocation, const std::function<Picture()>& make, bool save) {
    const bool terminal = isatty(STDOUT_FILENO) != 0;
    const bool as_text = (terminal || invocation.has("draw")) && !invocation.has("json") && !invocation.has("for");
    const auto file = save ? invocation.get("svg") : std::nullopt;
    if (!as_text && !file) return "";
    const auto picture = make();
    if (file) save_file(*file, svg_picture(picture));
    const auto& environment = invocation.environment;
    const bool colour =
        terminal && environment.get("NO_COLOR").value_or("").empty() && environment.get("TERM") != "dumb";
    return as_text ? terminal_picture(picture, colour) + '\n' : "";
}

}  // namespace tilebind::cli
