#pragma once

#include "launch/grants.hpp"

// --part any: tasks take parts of a node by POSIX byte-range locks, which survive exec and end with their process.
namespace tilebind {

struct HeldPart {
    int part = 0;
    int parts = 1;
    std::shared_ptr<Descriptor> lock;
    std::optional<int> slices;  ///< Per tile, where the parts are made of slices.
    std::string path;           ///< "2/4", and further in "2/4,0/2".
};

/// Waits until a part is free. The ranks of one launch take one together, and hold it until the last has ended.
HeldPart take_free_part(const Applicant& applicant, const Request& request);

}  // namespace tilebind
