#pragma once

#include "launch/grants.hpp"

namespace tilebind {

Assignment assign(Node node, const Environment& environment, Request request, Job job,
                  const Circumstances& circumstances);

}  // namespace tilebind
