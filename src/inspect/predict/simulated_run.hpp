#pragma once

#include <memory>

#include "options/parser.hpp"
#include "simulators/dialects.hpp"

// `tilebind run` in a launch that is only predicted. It makes the observations, and `decide` does the rest.
namespace tilebind {

/// A launcher such as torchrun, as it was when it started its workers.
struct WorkerParent {
    const Launcher* launcher;
    int workers;
    CpuSet cpus;
    Environment environment;
};

/// A rank on its way to the program.
struct StartingRank {
    int local = 0;
    Environment environment;
    CpuSet cpus;  ///< Empty if unknown.
    Bitmap memory;
    const Arguments* run = nullptr;                   ///< Those of the `tilebind run` that it has come to.
    std::span<const Word> command = {};               ///< What it has yet to start.
    std::vector<std::string> program = {};            ///< That, once it has passed all wrappers.
    std::shared_ptr<const WorkerParent> parent = {};  ///< Set for a worker, whose `local` then counts under it.
    int wrappers = 0;
    bool is_in_script = false;    ///< `command` does not stand in the line itself.
    bool may_be_rebound = false;  ///< Its program is a script whose text is not at hand.
};

/// Without the variables whose values are not known.
Environment known_variables(Environment environment);

/// Binds the ranks that have come to `tilebind run`, and throws where that would refuse. `outer` is the environment of
/// the launcher's own process.
void simulate_run(Node node, const Environment& outer, const LaunchLine& line, std::span<StartingRank> ranks,
                  LineLayout& layout);

}  // namespace tilebind
