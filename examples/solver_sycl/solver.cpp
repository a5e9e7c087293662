#include "solver.hpp"

#include <tilebind/mpi.hpp>
#include <tilebind/sycl.hpp>

namespace solver {
namespace {

tilebind::SyclDevices& devices(Scaling scaling) {
    return tilebind::sycl_devices(scaling == Scaling::cards ? tilebind::Scaling::implicit_cards
                                                            : tilebind::Scaling::explicit_tiles);
}

}  // namespace

int Handle::device_count() const { return devices(scaling_).count(); }

void Handle::bind_device(MPI_Comm communicator) const {
    auto request = tilebind::default_request();
    request.per = scaling_ == Scaling::cards ? tilebind::Per::card : tilebind::Per::tile;
    tilebind::bind(communicator, request);
}

int Handle::get_device() const { return devices(scaling_).get(); }
void Handle::set_device(int index) const { devices(scaling_).set(index); }
void Handle::set_device(const sycl::device& device) const { devices(scaling_).set(device); }

sycl::queue Handle::initialize() const {
    set_device(get_device());
    return devices(scaling_).queue(sycl::property::queue::in_order{});
}

}  // namespace solver
