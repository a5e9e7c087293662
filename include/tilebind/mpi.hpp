#pragma once

#include <mpi.h>

#include "tilebind/error.hpp"
#include "tilebind/launch.hpp"

namespace tilebind {

/// Binds this rank by its place among the communicator's ranks on this node, with no wrapper and no mask.
/// Collective. Call it after MPI_Init and before choosing a device: `sycl_devices()` then gives the rank's own.
inline Assignment bind(MPI_Comm communicator, const Request& request = {}, std::string_view node_source = {}) {
    MPI_Comm node = MPI_COMM_NULL;
    if (MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node) != MPI_SUCCESS)
        throw Error(ErrorKind::failed, "MPI cannot split the communicator by node; pass a valid one, after MPI_Init");
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(node, &rank);
    MPI_Comm_size(node, &ranks);
    MPI_Comm_free(&node);
    return bind_without_mask(request, {rank, ranks}, node_source);
}

}  // namespace tilebind
