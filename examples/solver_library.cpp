// How a library in the style of hypre hands its device choice to tilebind: three calls, no loop over cards and tiles.
//   ./solver_library explicit|implicit [INDEX]
#include <cstdio>
#include <string>
#include <tilebind/sycl.hpp>

namespace solver {

class Handle {
  public:
    explicit Handle(tilebind::Scaling scaling) : devices_(tilebind::sycl_devices(scaling)) {}

    [[nodiscard]] int device_count() const { return devices_.count(); }
    void set_device(int index) { devices_.set(index); }
    /// What was set or, before that, what `tilebind run` assigned.
    [[nodiscard]] int get_device() const { return devices_.get(); }
    /// A value that the library owns. The application gets the same device and context from `sycl_devices`.
    [[nodiscard]] sycl::device device() const { return devices_.device(); }

  private:
    tilebind::SyclDevices& devices_;
};

}  // namespace solver

int main(int argc, char** argv) try {
    const auto scaling = tilebind::enum_named<tilebind::Scaling>(argc > 1 ? argv[1] : "explicit");
    if (!scaling) throw std::invalid_argument("the scaling is explicit or implicit");
    solver::Handle handle(*scaling);
    if (argc > 2) handle.set_device(std::stoi(argv[2]));
    const auto device = handle.device();
    std::printf("device %d of %d: %s, %u compute units\n", handle.get_device(), handle.device_count(),
                tilebind::sycl_devices(*scaling).name(device).c_str(),
                device.get_info<sycl::info::device::max_compute_units>());
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
