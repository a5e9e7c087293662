#pragma once

#include "place/gpu_choice.hpp"
#include "place/layout.hpp"

// Which devices and cores each rank gets. There are three ways, by how much is known of the ranks. In each,
// `inherited` is the view of `environment`.
namespace tilebind {

struct JobPlacement {
    Node node;        ///< It allows the CPUs of all the ranks.
    Layout layout;    ///< Its slots are by rank.
    Request request;  ///< As far as it could be applied.
};

/// Where ranks would run without tilebind, as far as one of them can tell.
struct CommonPins {
    CpuSet own = {};    ///< Empty if it is not known. The others' are taken to be as large.
    int all_cores = 0;  ///< Of all ranks' pins together.
};

/// All ranks have the whole of what the node and the environment grant. `rule` is their program's, for `--keep-gpus`.
JobPlacement place_in_common(const Node& node, const Environment& environment, const View& inherited,
                             const Request& request, const GpuRule& rule = {}, const CommonPins& pins = {});

/// Each rank has its own grant, within `--gpus`, and its own request. The environment is that of rank `asking`.
JobPlacement place_by_grants(const Node& node, const Environment& environment, const View& inherited,
                             const std::vector<Grant>& grants, const Requests& requests, int asking = 0);

/// Nothing is known of the other ranks, so this one keeps its CPUs, unless `has_own_cpus` says that options may divide
/// them. If it `keeps_devices`, the layout has its slot alone. Otherwise it has all ranks', for the devices' sake.
JobPlacement place_alone(const Node& node, const Environment& environment, const View& inherited, const Grant& grant,
                         const Request& request, int rank, bool has_own_cpus);
/// Devices that are a rank's own, or a single one, stay with it.
bool keeps_devices(const Grant& grant);

}  // namespace tilebind
