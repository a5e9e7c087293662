// Prints what sycl.hpp gives this process, as one line of JSON. Usage: sycl_choice explicit|implicit [mpi]
#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>
#include <tilebind/mpi.hpp>
#include <tilebind/sycl.hpp>

namespace {

using Json = nlohmann::json;

/// The card and tile bytes come straight from the runtime, to check tilebind's names against.
Json describe(const tilebind::SyclDevices& devices) {
    const auto device = devices.device();
    const auto uuid = device.get_info<sycl::ext::intel::info::device::uuid>();
    return {{"index", devices.get()},
            {"name", devices.name(device)},
            {"card", uuid[6]},
            {"tile", uuid[15] - 1},
            {"compute_units", device.get_info<sycl::info::device::max_compute_units>()},
            {"context", devices.card_context().get_devices().size()}};
}

template <class Work>
Json or_error(Work work) {
    try {
        return work();
    } catch (const tilebind::Error& error) {
        return {{"error", error.what()}};
    }
}

Json survey(tilebind::Scaling scaling) {
    auto& devices = tilebind::sycl_devices(scaling);
    Json result{{"count", devices.count()}, {"default", or_error([&] { return describe(devices); })}};
    for (int index = 0; index < devices.count(); ++index) {
        std::thread([&] { tilebind::sycl_devices(scaling).set(index); }).join();
        result["devices"].push_back(describe(devices));
    }
    result["past_the_end"] = or_error([&] {
        devices.set(devices.count());
        return Json();
    });
    result["last"] = devices.get();
    return result;
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc > 2) {
        MPI_Init(&argc, &argv);
        tilebind::Request request;
        if (argv[1] == std::string("implicit")) request.per = tilebind::Per::card;
        tilebind::bind(MPI_COMM_WORLD, request);
        MPI_Finalize();
    }
    std::cout << or_error([&] { return survey(tilebind::enum_named<tilebind::Scaling>(argv[1]).value()); }).dump() +
                     '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
