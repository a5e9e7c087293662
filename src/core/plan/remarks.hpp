#pragma once

#include "place/placement.hpp"
#include "plan/recipient.hpp"

// Notes on what a user might not expect of a sound plan.
namespace tilebind {

void note_far_cores(const Layout& layout, const Recipient& recipient, Notes& notes);
/// On idle devices and cores, uneven loads, and the node's faults.
void add_remarks(const JobPlacement& placement, const Recipient& recipient, Plan& plan);

}  // namespace tilebind
