// The device handling of a SYCL solver library in C++17, with hypre's calls in hypre's order. Its users never see
// tilebind. A call that fails throws, and leaves the chosen device as it was.
#pragma once

#include <mpi.h>

#include <sycl/sycl.hpp>

namespace solver {

enum class Scaling { tiles, cards };

class Handle {
  public:
    explicit Handle(Scaling scaling) : scaling_(scaling) {}

    [[nodiscard]] int device_count() const;
    /// Collective, and optional. Moves each rank next to a device of its own.
    void bind_device(MPI_Comm communicator) const;
    [[nodiscard]] int get_device() const;
    void set_device(int index) const;
    /// For an application that has chosen a device already.
    void set_device(const sycl::device& device) const;
    /// Settles on the chosen device, and gives the queue that the solver computes in.
    [[nodiscard]] sycl::queue initialize() const;

  private:
    Scaling scaling_;
};

}  // namespace solver
