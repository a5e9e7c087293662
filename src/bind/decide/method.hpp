#pragma once

#include "decide/situation.hpp"

// What a rank can infer of the other ranks, and when it has to ask them.
namespace tilebind {

/// How a rank learns the grants of the others.
enum class Method {
    common,    ///< They are its own.
    compared,  ///< It asks for them.
    alone,     ///< It does without.
};

Method method_for(const Situation& situation, const Options& options);

/// Whether its pin is a grant.
bool keeps_to_pins(const Situation& situation);
/// Whether the devices that it arrived with are surely the whole job's.
bool has_jobs_devices(const Situation& situation);
/// Whether its CPUs are too.
bool has_jobs_grant(const Situation& situation);
/// Whether the job may have to keep to its GPUs' home cores, which depends on the pins of all its ranks.
bool may_stay_at_home(const Situation& situation);
bool shows_several_programs(const Situation& situation);

}  // namespace tilebind
