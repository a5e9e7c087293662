#pragma once

#include "plan/layout.hpp"

// Runs the stages from grants to numbered slots, and runs them again where the ranks were better off on their pins.
namespace tilebind {

/// The node, with the CPUs of all grants as the job's.
Node with_cpus_of(Node node, const std::vector<Grant>& grants);
Layout laid_out(const Node& node, const View& inherited, Layout granted);
/// Where planning from the grants would serve a rank worse than its pin did, the pins are the grants.
Layout laid_out_within(const Node& node, const Environment& environment, const View& inherited,
                       const std::vector<Grant>& given, const Requests& requests);

}  // namespace tilebind
