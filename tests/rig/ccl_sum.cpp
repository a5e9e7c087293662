// Sums the ranks' numbers with oneCCL under Hydra, and prints the sum and the CPUs of each of its threads.
// Usage: ccl_sum FILE, through which rank 0 passes its address to the others.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <oneapi/ccl.hpp>
#include <string>
#include <thread>

namespace {

ccl::shared_ptr_class<ccl::kvs> meet(int rank, const std::string& file) {
    ccl::kvs::address_type address;
    if (rank == 0) {
        auto store = ccl::create_main_kvs();
        address = store->get_address();
        std::ofstream(file + ".draft").write(address.data(), address.size());
        std::filesystem::rename(file + ".draft", file);
        return store;
    }
    while (!std::ifstream(file).read(address.data(), address.size()))
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return ccl::create_kvs(address);
}

}  // namespace

int main(int /*count*/, char** arguments) {
    const int rank = std::atoi(std::getenv("MPI_LOCALRANKID"));
    const int ranks = std::atoi(std::getenv("MPI_LOCALNRANKS"));
    ccl::init();
    const auto communicator = ccl::create_communicator(ranks, rank, meet(rank, arguments[1]));
    const int own = rank + 1;
    int sum = 0;
    ccl::allreduce(&own, &sum, 1, ccl::reduction::sum, communicator).wait();
    std::string cpus;
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
        std::ifstream status(thread.path() / "status");
        for (std::string word; status >> word;)
            if (word == "Cpus_allowed_list:" && status >> word) cpus += (cpus.empty() ? "\"" : ", \"") + word + '"';
    }
    std::cout << R"({"sum": )" + std::to_string(sum) + R"(, "cpus": [)" + cpus + "]}\n";
}
