#pragma once

#include <string>
#include <vector>
#include "tilebind/environment.hpp"

namespace tilebind {

/// While it lives, this process's variables show hwloc the machine that a job names, and let it load no plugin.
///
/// A task is still a copy of its scheduler's daemon, with that daemon's memory and descriptors. So it takes from the
/// job only those variables of hwloc's that name data.
class HwlocVariables {
  public:
    explicit HwlocVariables(const Environment& job);
    HwlocVariables(const HwlocVariables&) = delete;
    HwlocVariables& operator=(const HwlocVariables&) = delete;
    ~HwlocVariables();

  private:
    std::vector<std::string> entries_;
    std::vector<char*> pointers_;
    char** earlier_;
};

}  // namespace tilebind
