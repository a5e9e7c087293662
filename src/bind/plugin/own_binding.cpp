#include "plugin/own_binding.hpp"

#include "base/text.hpp"
#include "launchers/launchers.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

const Names masks{"_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", variable::ze_mask, variable::selector};
const Names binders{"taskset",      "numactl",      "hwloc-bind",    "likwid-pin",     "mpibind",        "setaffinity",
                    "cpu_affinity", "tilebind run", "tilebind.bind", "tilebind.torch", "tilebind-python"};

}  // namespace

bool mentions_binding(std::string_view text) {
    const auto lowered = lower(text);
    const auto is_mentioned = [&](std::string_view word) { return has_text(lowered, lower(word)); };
    const auto has_its_local_rank = [&](const Launcher& launcher) { return is_mentioned(launcher.rank.local); };
    return std::ranges::any_of(masks, is_mentioned) || std::ranges::any_of(binders, is_mentioned) ||
           std::ranges::any_of(launchers(), has_its_local_rank);
}

bool variables_bind(const Environment& environment) {
    return environment.has("GOMP_CPU_AFFINITY") || holds(environment.get("OMP_PLACES").value_or(""), '{') ||
           environment.get("KMP_AFFINITY").value_or("").find("proclist") != std::string_view::npos;
}

}  // namespace tilebind
