#pragma once

#include <functional>

#include "launch/ancestry.hpp"

// How the ranks of one node tell each other one line each, through files, with no daemon and a bounded wait.
namespace tilebind {

struct Visit {
    std::string launch;  ///< Its name, and what the meeting is about.
    const Ancestry& ancestry;
    int rank = 0;
    int ranks = 1;
    std::string entry;                            ///< One line.
    double wait = 0;                              ///< Seconds for the next rank to arrive.
    bool dry_run = false;                         ///< It never decides that the others have stayed away.
    std::function<bool()> is_worth_waiting = {};  ///< While it says so, the wait does not run.
};

struct Minutes {
    std::vector<std::string> entries;  ///< By rank, if all came.
    std::string failure;               ///< Else why not.
    bool speaks = false;               ///< This rank is the one to report the failure.
};

/// All ranks that come get the same minutes, latecomers too. A rank that comes again with the same entry gets them
/// again, and with another it opens a new round.
Minutes meet(const Environment& environment, const Visit& visit);

}  // namespace tilebind
