#pragma once

#include <functional>

#include "tilebind/plan.hpp"

namespace tilebind {

/// "name=value", without spaces, for each option that shapes the shares and is not at its default.
std::vector<std::string> option_words(const Request& request);

/// The inverse. A later word goes before an earlier one, and one that is not understood is left out.
Request request_of(const std::vector<std::string>& words);
/// Null for any other name.
const RequestOption* request_option(std::string_view name);
/// Whether an option that has all these bits of `affects` is not at its default.
bool has_option(const Request& request, unsigned effects);
/// Whether the option, as the request has it, is one that doing nothing would not meet.
bool asks_for_a_change(const RequestOption& option, const Request& request);
/// With some of the options that change a share back at their defaults.
Request without_options(const Request& request, const std::function<bool(const RequestOption&)>& is_dropped);

}  // namespace tilebind
