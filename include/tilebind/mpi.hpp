#pragma once

#include <mpi.h>

#include <memory>

#include "tilebind/error.hpp"
#include "tilebind/launch.hpp"
#include "tilebind_mpi.h"

namespace tilebind {

/// Binds this rank by its place among the communicator's ranks on this node, with no wrapper and no mask.
/// Collective. Call it after MPI_Init. `sycl_devices()` then gives the rank's own device, even if it has counted
/// before.
inline Assignment bind(MPI_Comm communicator, const Request& request = default_request(),
                       std::string_view node_source = {}) {
    if (const char* fault = tilebind_mpi_fault(communicator)) throw Error(ErrorKind::bad_input, fault);
    MPI_Comm node = MPI_COMM_NULL;
    if (MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node) != MPI_SUCCESS)
        throw Error(ErrorKind::failed, "MPI cannot split the communicator by node; pass a valid one");
    const std::unique_ptr<MPI_Comm, int (*)(MPI_Comm*)> freed(&node, MPI_Comm_free);
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(node, &rank);
    MPI_Comm_size(node, &ranks);
    const auto exchange = [&](std::string own) {
        int longest = static_cast<int>(own.size()) + 1;
        MPI_Allreduce(MPI_IN_PLACE, &longest, 1, MPI_INT, MPI_MAX, node);
        const auto each = static_cast<std::size_t>(longest);
        own.resize(each);
        std::string all(each * static_cast<std::size_t>(ranks), '\0');
        MPI_Allgather(own.data(), longest, MPI_CHAR, all.data(), longest, MPI_CHAR, node);
        std::vector<std::string> lines;
        for (std::size_t at = 0; at < all.size(); at += each) lines.emplace_back(all.c_str() + at);
        return lines;
    };
    return bind_among({rank, ranks, tilebind_mpi_spans_job(communicator) != 0, exchange}, request, node_source);
}

}  // namespace tilebind
