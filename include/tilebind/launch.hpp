#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tilebind/assignment.hpp"
#include "tilebind/settings.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

/// This process's place in its launch, as its variables and its ancestors show it.
Job this_job(const Environment& environment, RankOverride given = {});

/// If the node is this machine, narrows its allowed CPUs to those of the job that this process is in.
Node within_this_job(Node node, const Environment& environment);

/// Plans the node for this process's job and picks this rank's share. Changes nothing in the process. Where ranks may
/// have been given different things it meets the others first, and `--part any` waits for a free part.
Assignment assign(const Node& node, const Environment& environment, const Request& request, const Job& job);

/// Binds every thread of this process to the share's CPUs, sets the calling thread's memory policy, and reads both
/// back. Sets no variable. If it throws, the process is as it was.
void apply_binding(const Assignment& assignment);

/// Binds this process as `tilebind run` would, variables and loaded thread pools included. Throws if a GPU runtime has
/// read its mask already, unless a `DeviceChoice` is over that runtime's devices: then it writes no mask, as
/// `bind_among`. To keep the site's defaults in a request of your own, start from `default_request()`.
Assignment bind(const Request& request = default_request(), RankOverride given = {}, std::string_view node_source = {});

/// For a worker that chooses its GPU itself: moves this process to the granted cores local to `device`, which is any
/// of a GPU's names. Needs no launcher, meets nobody, and writes thread counts but no mask or rank variable.
Assignment bind_near(std::string_view device, const Request& request = default_request(),
                     std::string_view node_source = {});

/// Gives one line to all ranks of the node, and returns those of all, by rank.
using Exchange = std::function<std::vector<std::string>(const std::string&)>;

/// A communicator's ranks on this node.
struct NodeRanks {
    int rank = 0;
    int ranks = 1;
    bool spans_job = true;  ///< The communicator has every rank of the job, so it leaves out none of this node's.
    Exchange exchange;
};

/// What `mpi.hpp` calls, for a process whose GPU runtime may be running. It binds as `bind` does, but writes no mask.
/// TILEBIND_DEVICE names the device, which `DeviceChoice` then picks among all that are shown. The exchange is called
/// once, also if binding fails.
///
/// A communicator that leaves out some of the node's ranks does not divide the whole node, unless the request names its
/// GPUs or its part. Each rank then takes its share of the launch.
Assignment bind_among(const NodeRanks& peers, const Request& request = default_request(),
                      std::string_view node_source = {});

/// The GPU runtime that has started in this process, if one has.
std::optional<std::string> started_runtime();

}  // namespace tilebind
#pragma GCC visibility pop
