#pragma once

#include <string>

namespace tilebind {

/// One word of a shell command.
struct Word {
    std::string text;             ///< Expanded. Where a script hides a value, its source stands in its place.
    std::string typed;            ///< As it would be typed at this place of the script.
    std::string unexpanded = {};  ///< The source of its first unknown value, such as `$NAME`.
    std::string marked = {};      ///< The text with its marks, if it has any.
    int place = -1;               ///< Among the words of its command, if a script gave it.

    [[nodiscard]] const std::string& value() const { return marked.empty() ? text : marked; }
};

}  // namespace tilebind
