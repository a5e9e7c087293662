#pragma once

#include <string>
#include <vector>

#include "tilebind/view.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

struct Effect {
    std::string variable;
    std::string value;
    std::string effect;
};

struct Explanation {
    std::vector<Effect> variables;  ///< Each GPU or NIC variable that is set.
    std::vector<Finding> findings;
};

Explanation explain(const Node& node, const Environment& environment);

}  // namespace tilebind
#pragma GCC visibility pop
