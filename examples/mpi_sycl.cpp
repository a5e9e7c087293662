// Each rank binds itself, runs a kernel on the device that it was given, and all check the sum.
//   mpiexec -n 12 ./mpi_sycl          a tile each
//   mpiexec -n 2 ./mpi_sycl cpu       the CPU device, for machines without GPUs
//   mpiexec -n 1 ./mpi_sycl cpu-part  a sub-device of it
#include <cstdio>
#include <string_view>
#include <tilebind/mpi.hpp>
#include <tilebind/sycl.hpp>

namespace {

constexpr long long terms = 1000;

/// The sum of `terms` numbers from `first` on.
long long sum_on(sycl::queue queue, long long first) {
    auto* total = sycl::malloc_shared<long long>(1, queue);
    *total = 0;
    queue
        .parallel_for(sycl::range<1>(terms), sycl::reduction(total, sycl::plus<>()),
                      [=](sycl::id<1> i, auto& sum) { sum += first + static_cast<long long>(i[0]); })
        .wait_and_throw();
    const long long result = *total;
    sycl::free(total, queue);
    return result;
}

bool compute(std::string_view where) {
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const auto bound = tilebind::bind(MPI_COMM_WORLD);

    const tilebind::SyclDevices devices(tilebind::Scaling::explicit_tiles,
                                        where == "gpu" ? tilebind::DeviceType::gpu : tilebind::DeviceType::cpu);
    auto queue = devices.queue();
    if (where == "cpu-part")
        queue = sycl::queue(
            devices.device().create_sub_devices<sycl::info::partition_property::partition_equally>(1).front());
    const long long own = sum_on(queue, rank * terms);
    std::printf("rank %d: %s%s, CPUs %s, sum %lld\n", rank, where == "cpu-part" ? "part of " : "",
                devices.name(devices.device()).c_str(), bound.share.cpus.list().c_str(), own);

    long long all = 0;
    MPI_Allreduce(&own, &all, 1, MPI_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
    return all == ranks * terms * (ranks * terms - 1) / 2;
}

}  // namespace

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    bool right = false;
    try {
        right = compute(argc > 1 ? argv[1] : "gpu");
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Finalize();
    return right ? 0 : 1;
}
