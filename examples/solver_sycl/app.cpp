// Starts the solver, and asks SYCL itself which device the solver's queue is on.
//   mpiexec -n 12 ./app tiles|cards [unbound]
#include <cstdio>
#include <string>

#include "solver.hpp"

namespace {

std::string place_of(const sycl::device& device) {
    namespace intel = sycl::ext::intel::info::device;
    // The last byte of the UUID is 0 for a card, and otherwise the tile's number plus 1.
    const int tile = device.get_info<intel::uuid>().back() - 1;
    return device.get_info<intel::pci_address>() + (tile < 0 ? ", the whole card" : ", tile " + std::to_string(tile));
}

void solve(solver::Scaling scaling, bool binds) {
    const solver::Handle handle(scaling);
    const int count = handle.device_count();
    if (binds) handle.bind_device(MPI_COMM_WORLD);
    const auto queue = handle.initialize();
    std::printf("device %d of %d: %s\n", handle.get_device(), count, place_of(queue.get_device()).c_str());
}

}  // namespace

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    int status = 0;
    try {
        solve(argc > 1 && std::string(argv[1]) == "cards" ? solver::Scaling::cards : solver::Scaling::tiles, argc < 3);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        status = 1;
    }
    MPI_Finalize();
    return status;
}
