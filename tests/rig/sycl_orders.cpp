// Takes its arguments as steps, and prints the device that it ends with. Usage: sycl_orders explicit|implicit STEP...
#include <functional>
#include <iostream>
#include <map>
#include <tilebind/mpi.hpp>
#include <tilebind/sycl.hpp>

int main(int argc, char** argv) try {
    MPI_Init(&argc, &argv);
    const auto scaling = tilebind::enum_named<tilebind::Scaling>(argv[1]).value();
    const auto devices = [&]() -> tilebind::SyclDevices& { return tilebind::sycl_devices(scaling); };
    // The bindings leave out the first card, which the plan of an unbound rank does not.
    const char* options = scaling == tilebind::Scaling::explicit_tiles ? "--gpus gpu2" : "--gpus gpu1,gpu2 --per card";
    const auto request =
        tilebind::Settings(tilebind::Environment::current(), tilebind::parse_options(options)).request();
    const auto bind_in_c = [&] {
        tilebind_request* asked = nullptr;
        tilebind_plan* plan = nullptr;
        tilebind_request_create(&asked);
        tilebind_request_parse(asked, options);
        if (tilebind_bind_mpi(MPI_COMM_WORLD, nullptr, asked, &plan) != TILEBIND_OK)
            throw std::runtime_error(tilebind_last_error());
        tilebind_plan_free(plan);
        tilebind_request_free(asked);
    };
    const auto set_cpu = [&] {
        try {
            devices().set(sycl::device(sycl::cpu_selector_v));
        } catch (const tilebind::Error& error) {
            std::cerr << error.what() + std::string("\n");
        }
    };
    const std::map<std::string, std::function<void()>> steps{
        {"count", [&] { static_cast<void>(devices().count()); }},
        {"get", [&] { static_cast<void>(devices().get()); }},
        {"bind", [&] { tilebind::bind(request); }},
        {"bind_comm", [&] { tilebind::bind(MPI_COMM_WORLD, request); }},
        {"bind_in_c", bind_in_c},
        {"set_device", [&] { devices().set(devices().devices().at(1)); }},
        {"set_found", [&] { devices().set(devices().find(devices().name(devices().devices().at(1)))); }},
        {"set_cpu", set_cpu},
    };
    for (int step = 2; step < argc; ++step) steps.at(argv[step])();

    namespace intel = sycl::ext::intel::info::device;
    const auto device = devices().device();
    const int tile = device.get_info<intel::uuid>().back() - 1;
    std::cout << device.get_info<intel::pci_address>() + ' ' + std::to_string(tile) + '\n';
    MPI_Finalize();
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
