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

using OptionTest = std::function<bool(const RequestOption&)>;
/// With some of the options that change a share back at their defaults.
Request without_options(Request request, const OptionTest& is_dropped);
/// Whether `validate` takes it.
bool is_consistent(const Request& request);
/// False, and no change, if the option would contradict the request's others.
bool set_if_consistent(Request& request, std::string_view option, std::string_view value);

/// The number of oneCCL workers that each rank has.
int workers_per_rank(const Request& request);
bool asks_for_thread_count(const Request& request);

}  // namespace tilebind
