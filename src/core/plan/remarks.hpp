#pragma once

#include "plan/layout.hpp"

// Notes on what a user might not expect of a sound plan.
namespace tilebind {

/// A mask for another vendor's GPUs, in place of one for the node's, was probably meant as the job's grant.
void note_ignored_masks(const Node& node, const Environment& environment, Notes& notes);
/// On idle devices and cores, uneven loads, and the node's faults. The slots are numbered and still hold their CPUs.
void add_remarks(const Node& node, const Request& request, const Layout& layout, Plan& plan);

}  // namespace tilebind
