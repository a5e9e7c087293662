/** @file
 * Binding by communicator. This header is compiled with the program's own MPI, so that the library links none. */
#ifndef TILEBIND_MPI_H
#define TILEBIND_MPI_H

/* NOLINTBEGIN(modernize-*,readability-implicit-bool-conversion): this is C. */
#include <mpi.h>
#include <stddef.h>

#include "tilebind.h"

/* Why no rank can bind by this communicator, or NULL. MPI itself would abort the job. */
static inline const char* tilebind_mpi_fault(MPI_Comm communicator) {
    int flag = 0;
    MPI_Initialized(&flag);
    if (!flag) return "MPI has not started; bind by communicator after MPI_Init, or without one before it";
    MPI_Finalized(&flag);
    if (flag) return "MPI has ended; bind by communicator before MPI_Finalize";
    if (communicator == MPI_COMM_NULL) return "the communicator is MPI_COMM_NULL; pass one that holds this rank";
    MPI_Comm_test_inter(communicator, &flag);
    return flag ? "an intercommunicator cannot be split by node; pass the result of MPI_Intercomm_merge" : NULL;
}

static inline int tilebind_mpi_spans_job(MPI_Comm communicator) {
    int own = 0;
    int world = 0;
    MPI_Comm_size(communicator, &own);
    MPI_Comm_size(MPI_COMM_WORLD, &world);
    return own >= world;
}

static inline int tilebind_mpi_allgather(const char* own, int bytes, char* all, void* communicator) {
    return MPI_Allgather(own, bytes, MPI_CHAR, all, bytes, MPI_CHAR, *(MPI_Comm*)communicator) != MPI_SUCCESS;
}

/** Binds this rank by its place among the communicator's ranks on this node, and gives a plan that holds its share.
 * Collective, also where it fails. It writes no mask, since MPI_Init may have started the GPU driver: any
 * tilebind_choice, made before or afterwards, then gives the rank's own device. */
static inline tilebind_status tilebind_bind_mpi(MPI_Comm communicator, const char* node,
                                                const tilebind_request* request, tilebind_plan** plan) {
    const char* fault = tilebind_mpi_fault(communicator);
    MPI_Comm local = MPI_COMM_NULL;
    int rank = 0;
    int ranks = 0;
    tilebind_status status = TILEBIND_OK;
    if (fault == NULL &&
        MPI_Comm_split_type(communicator, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local) != MPI_SUCCESS)
        fault = "MPI cannot split the communicator by node; pass a valid one";
    if (fault != NULL) return tilebind_decline(fault, 0, NULL, NULL);
    MPI_Comm_rank(local, &rank);
    MPI_Comm_size(local, &ranks);
    status = tilebind_bind_among(node, request, rank, ranks, tilebind_mpi_spans_job(communicator),
                                 tilebind_mpi_allgather, &local, plan);
    MPI_Comm_free(&local);
    return status;
}
/* NOLINTEND(modernize-*,readability-implicit-bool-conversion) */

#endif
