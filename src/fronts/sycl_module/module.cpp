// The one unit that is built against SYCL: answers the requests of live/sycl_client.cpp.
#include <bit>
#include <mutex>
#include <stdexcept>

#include "live/sycl_protocol.hpp"
#include "queries.hpp"
#include "tilebind/sycl_inventory.hpp"

namespace {

using tilebind::sycl_module::Json;

std::vector<sycl::device> parts_of(const sycl::device& device, const Json& how) {
    using Partition = sycl::info::partition_property;
    using Domain = sycl::info::partition_affinity_domain;
    if (how.is_string()) {
        for (const auto& [domain, name] : tilebind::sycl_module::spellings(Domain{}))
            if (how == name) return device.create_sub_devices<Partition::partition_by_affinity_domain>(domain);
        throw std::invalid_argument(how.dump() + " is no affinity domain");
    }
    // The runtime divides by a count of 0.
    for (const auto& count : how)
        if (count <= 0)
            throw std::invalid_argument("a sub-device needs at least one compute unit, not " + count.dump());
    if (how.is_array())
        return device.create_sub_devices<Partition::partition_by_counts>(how.get<std::vector<std::size_t>>());
    return device.create_sub_devices<Partition::partition_equally>(how.get<std::size_t>());
}

Json describe_platforms(const tilebind::detail::SyclInventory& inventory) {
    namespace about = sycl::info::platform;
    auto list = Json::array();
    for (const auto& platform : inventory.platforms())
        list.push_back({{"name", platform.get_info<about::name>()},
                        {"vendor", platform.get_info<about::vendor>()},
                        {"version", platform.get_info<about::version>()},
                        {"backend", tilebind::detail::SyclInventory::backend_of(platform.get_backend()).value()}});
    return list;
}

Json answer(const Json& request) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    // Never destroyed: the SYCL runtime may be gone first.
    static auto* const inventory = new tilebind::detail::SyclInventory;
    const std::string ask = request.at("ask");
    if (ask == "devices") return inventory->roots();
    if (ask == "platforms") return describe_platforms(*inventory);

    if (ask == "adopt")
        return inventory->keep(*std::bit_cast<const sycl::device*>(request.at("address").get<std::uintptr_t>()));
    if (ask == "address") return std::bit_cast<std::uintptr_t>(&inventory->device(request.at("device")));

    auto device = inventory->device(request.at("device"));
    if (ask == "property") return tilebind::sycl_module::property(device, request.at("name"));
    if (ask == "compiles_sycl")
        return device.ext_oneapi_can_compile(sycl::ext::oneapi::experimental::source_language::sycl);
    if (ask == "partition") {
        auto handles = Json::array();
        for (const auto& part : parts_of(device, request.at("how"))) handles.push_back(inventory->keep(part));
        return handles;
    }
    using Access = sycl::ext::oneapi::peer_access;
    const auto& peer = inventory->device(request.at("peer"));
    if (ask == "enable_peer") device.ext_oneapi_enable_peer_access(peer);
    if (ask == "disable_peer") device.ext_oneapi_disable_peer_access(peer);
    return device.ext_oneapi_can_access_peer(
        peer, ask == "peer_atomics" ? Access::atomics_supported : Access::access_supported);
}

}  // namespace

__attribute__((visibility("default"))) const char* tilebind_sycl_ask_v1(const char* request) {
    thread_local std::string text;
    Json reply;
    try {
        reply["answer"] = answer(Json::parse(request));
    } catch (const std::exception& error) {
        reply = {{"error", error.what()}};
    }
    text = reply.dump(-1, ' ', false, Json::error_handler_t::replace);
    return text.c_str();
}
