#pragma once

#include "predict/job_script.hpp"

namespace tilebind {

/// All that the verdict on a launch depends on. The rounds of a loop mostly differ only in the program's arguments,
/// which the key leaves out unless a script or a launcher may read them.
std::string binding_key(const Node& node, const FoundLaunch& launch, const ShellVariables& variables);

}  // namespace tilebind
