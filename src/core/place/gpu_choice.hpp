#pragma once

#include "tilebind/plan.hpp"

// Programs that pick a GPU themselves, among those that they see.
namespace tilebind {

struct GpuRule {
    GpuChoice choice = GpuChoice::by_rank;
    std::vector<int> numbers = {};  ///< Those that it picks among, as `-gpu_id 23` gives them. Empty for all.
    std::vector<int> order = {};    ///< In place of 0, 1, 2 and so on, where it sees just as many.
};

/// The number that a rank asks its runtime for, when it sees at least one GPU. It can be past the last.
int chosen_number(const GpuRule& rule, int seen, int local_rank, int ranks);
/// The GPUs of a view, in the order in which a program counts them.
std::vector<const Device*> numbered_gpus(const View& seen);

/// With `--keep-gpus`, the request as it is planned. It chooses no NIC unless asked to, and where the rank's GPU cannot
/// be told, it keeps the CPUs.
Request with_kept_gpus(Request request, const View& inherited);
/// The leaves that a rank will use under such a request: those of the GPU that it picks, or else all that it sees.
std::vector<DeviceId> chosen_leaves(const View& inherited, const Request& request, GpuRule rule, int local_rank);
/// For ranks that all see the same.
std::vector<Grant> chosen_grants(const Node& node, const View& inherited, const Request& request, const GpuRule& rule);

}  // namespace tilebind
