#pragma once

#include <string>
#include <vector>

#include "tilebind/node.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

/// Something wrong with an environment or a launch, and how to put it right.
struct Finding {
    std::string kind;
    std::string message;
    std::string fix;
    std::string variable = {};            ///< The variable at fault, if one is.
    std::vector<int> ranks = {};          ///< The ranks affected, if it concerns a launch.
    std::vector<std::string> hosts = {};  ///< Their hosts.
    std::vector<DeviceId> devices = {};   ///< The devices and CPUs at fault, on the first of those hosts.
    CpuSet cpus = {};

    /// The message and the fix as one sentence.
    [[nodiscard]] std::string text() const { return message + "; " + fix; }
};

}  // namespace tilebind
#pragma GCC visibility pop
