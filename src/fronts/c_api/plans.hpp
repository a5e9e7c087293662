#pragma once

#include <string>
#include <vector>

#include "tilebind.h"
#include "tilebind/launch.hpp"

/// A share, with the texts that C borrows.
struct tilebind_share {
    /// With the variables of the plan alone.
    explicit tilebind_share(const tilebind::Share& share);
    /// With every variable that `run` would change.
    explicit tilebind_share(const tilebind::Assignment& assigned);

    tilebind::Assignment assignment;
    std::string devices;
    std::string cpus;
    std::string ccl_cpus;
    std::string memory;
    std::string memory_policy;
    std::string nics;
    std::vector<std::string> variables;
    std::vector<std::string> unset;
};

struct tilebind_plan {
    std::vector<tilebind_share> shares;
    std::vector<std::string> notes;
};

namespace tilebind::c_api {

/// What `run` would print.
std::vector<std::string> notes_of(const Assignment& assignment, const Settings& settings);

}  // namespace tilebind::c_api
