#include "solver.h"

#include <stdlib.h>
#include <tilebind_mpi.h>

struct solver {
    tilebind_choice* choice;
};

solver* solver_create(MPI_Comm communicator, solver_scaling scaling) {
    const int cards = scaling == SOLVER_CARDS;
    tilebind_request* request = NULL;
    tilebind_plan* plan = NULL;
    tilebind_view* view = NULL;
    tilebind_choice* choice = NULL;
    if (!tilebind_request_create(&request) && !tilebind_request_set(request, "per", cards ? "card" : "tile") &&
        !tilebind_bind_mpi(communicator, NULL, request, &plan) && !tilebind_view_live(NULL, &view))
        tilebind_choice_create(view, cards ? TILEBIND_IMPLICIT_SCALING : TILEBIND_EXPLICIT_SCALING, &choice);
    tilebind_view_free(view);
    tilebind_plan_free(plan);
    tilebind_request_free(request);
    solver* self = choice != NULL ? malloc(sizeof *self) : NULL;
    if (self != NULL)
        self->choice = choice;
    else
        tilebind_choice_free(choice);
    return self;
}

void solver_destroy(solver* self) {
    if (self != NULL) tilebind_choice_free(self->choice);
    free(self);
}

const char* solver_error(void) { return tilebind_last_error(); }

int solver_device_count(const solver* self) { return tilebind_choice_count(self->choice); }

int solver_set_device(solver* self, int index) { return tilebind_choice_set(self->choice, index) != TILEBIND_OK; }

int solver_get_device(const solver* self) {
    int index = -1;
    tilebind_choice_get(self->choice, &index);
    return index;
}

ze_device_handle_t solver_device(const solver* self) {
    tilebind_device* device = NULL;
    void* handle = NULL;
    if (!tilebind_choice_device(self->choice, &device)) tilebind_device_level_zero(device, &handle);
    tilebind_device_free(device);
    return handle;
}
