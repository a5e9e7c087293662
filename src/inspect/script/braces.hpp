#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilebind {

/// The words that "a{1..3}" or "{x,y}" stands for. Too many become one unknown word.
std::vector<std::string> expand_braces(std::string_view typed);
/// The numbers from `first` to `last`, or one unknown word for too many.
std::vector<std::string> number_sequence(long long first, long long step, long long last, std::size_t width = 0);

}  // namespace tilebind
