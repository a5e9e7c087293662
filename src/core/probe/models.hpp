#pragma once

#include <optional>

#include "tilebind/environment.hpp"
#include "tilebind/node.hpp"

// The built-in models, and the facts about their sites.
namespace tilebind {

std::optional<Node> model_named(std::string_view name);
/// The facts of the first model that states this key. A site's script keeps its name on other nodes.
SiteFacts site_that_states(std::string_view key);
/// Those of the model whose `known-by` variables a process has, and so at whose site it runs.
SiteFacts site_shown_by(const Environment& environment);

}  // namespace tilebind
