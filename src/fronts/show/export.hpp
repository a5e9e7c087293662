#pragma once

#include <string>
#include <vector>

#include "tilebind/plan.hpp"

namespace tilebind {

enum class ExportTarget { slurm, pals, openmpi, shell };
template <>
inline constexpr auto enum_names<ExportTarget> = std::to_array<std::string_view>({"slurm", "pals", "openmpi", "shell"});

struct Export {
    Plan plan;  ///< Its notes include what the text cannot carry.
    std::string text;
};

/// The plan as a launcher's own flags or as a wrapper script, for any node of this kind.
Export export_plan(const Node& node, const Environment& environment, Request request, ExportTarget target);

}  // namespace tilebind
