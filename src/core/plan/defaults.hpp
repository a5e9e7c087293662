#pragma once

#include "options/options.hpp"

// A default never stops a launch, and never overrides what its user has set.
namespace tilebind {

/// Without the defaults that would override a variable that the user set.
Options yielding_to(const Environment& environment, Options options);

using OptionSet = std::vector<const RequestOption*>;

/// Without the defaults that cannot be met. `trial` throws for options that cannot, and is called only if there are
/// defaults. Throws if what was typed cannot be met, with or without them.
///
/// If the whole fails, all defaults go, and each comes back that fits beside those before it. With the defaults
/// `cores-per-rank = 16` and `mem = local`, twelve ranks on 104 cores keep the second.
///
/// Ranks that plan together must drop the same, so `other_ranks` adds the defaults that only others have.
Options without_unmet_defaults(Options options, const std::function<void(const Options&)>& trial,
                               const OptionSet& other_ranks = {});

/// What `make` gives for the options that can be met, with the notes on those that cannot.
Plan plan_with_defaults(const Options& options, const Environment& environment,
                        const std::function<Plan(const Request&)>& make);

}  // namespace tilebind
