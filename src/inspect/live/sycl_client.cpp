#include <bit>

#include "base/text.hpp"
#include "live/library.hpp"
#include "live/sycl_protocol.hpp"
#include "options/installation.hpp"
#include "tilebind/live.hpp"

namespace tilebind {
namespace {

using Message = nlohmann::json;

std::vector<std::string> module_files(const Environment& environment) {
    const std::string chosen(environment.get("TILEBIND_SYCL_MODULE").value_or(""));
    if (lower(chosen) == "off")
        fail(ErrorKind::unavailable, "tilebind's SYCL module is switched off by TILEBIND_SYCL_MODULE");
    if (!chosen.empty()) return {chosen};
    const auto prefix = installation_prefix();
    if (!prefix) return {"libtilebind_sycl.so"};
    return {"$ORIGIN/libtilebind_sycl.so", *prefix + "/bin/" TILEBIND_LIBDIR_FROM_BINDIR "/libtilebind_sycl.so"};
}

Message ask_sycl(const Message& request, const Environment* environment = nullptr) {
    static const Library module("tilebind's SYCL module, which is built where DPC++ is found, or its SYCL runtime",
                                module_files(environment != nullptr ? *environment : Environment{}));
    auto* ask = reinterpret_cast<decltype(&tilebind_sycl_ask_v1)>(module.symbol("tilebind_sycl_ask_v1"));
    if (ask == nullptr) module.check("tilebind_sycl_ask_v1", Library::missing);
    auto reply = Message::parse(ask(request.dump(-1, ' ', false, Message::error_handler_t::replace).c_str()));
    if (reply.contains("error")) fail(ErrorKind::failed, "SYCL refused: {}", reply["error"].get<std::string>());
    return std::move(reply["answer"]);
}

int sycl_handle_of(const Device& device) {
    if (device.sycl_handle < 0)
        refuse("{} does not come from SYCL; take it from a live view with the SYCL module", device.name);
    return device.sycl_handle;
}

/// Tiles and slices keep the names that they have in the view; other parts are labelled below their parent.
Device part_with_handle(const Device& parent, int handle, std::string_view label) {
    for (const auto& known : parent.sub_devices)
        if (known.sycl_handle == handle) return known;
    Device part;
    part.name = fmt::format("{}.{}", parent.name, label);
    part.backend = parent.backend;
    part.type = parent.type;
    part.platform = parent.platform;
    part.sycl_handle = handle;
    return part;
}

std::vector<Device> partition(const Device& device, const Message& how) {
    std::vector<Device> parts;
    for (const int handle : ask_sycl({{"ask", "partition"}, {"device", sycl_handle_of(device)}, {"how", how}}))
        parts.push_back(part_with_handle(device, handle, std::to_string(parts.size())));
    return parts;
}

}  // namespace

LiveView sycl_view(const Node& node, const Environment& environment) {
    return name_devices(node, environment,
                        ask_sycl({{"ask", "devices"}}, &environment).get<std::vector<RuntimeDevice>>());
}

std::vector<Platform> sycl_platforms(const Environment& environment) {
    std::vector<Platform> platforms;
    for (const auto& one : ask_sycl({{"ask", "platforms"}}, &environment))
        platforms.push_back({one["name"], one["vendor"], one["version"], one["backend"]});
    return platforms;
}

std::vector<SyclAttribute> sycl_attributes() {
    // clang-format off
    return {
#define ATTRIBUTE(name, type, query) {#name, type},
#include "live/sycl_attributes.def"
    };
    // clang-format on
}

std::optional<Value> sycl_property(const Device& device, std::string_view name) {
    const auto answer = ask_sycl({{"ask", "property"}, {"device", sycl_handle_of(device)}, {"name", name}});
    if (answer.is_null()) return std::nullopt;
    if (answer.is_boolean()) return answer.get<bool>();
    if (answer.is_string()) return answer.get<std::string>();
    if (answer.is_array() && !answer.empty() && answer[0].is_string()) return answer.get<std::vector<std::string>>();
    if (answer.is_array()) return answer.get<std::vector<std::int64_t>>();
    return answer.get<std::int64_t>();
}

bool can_compile(const Device& device, std::string_view language) {
    if (language == "spirv" || language == "spv") return device.backend <= Backend::opencl;
    if (language == "opencl" || language == "ocl") return device.backend == Backend::opencl;
    if (language != "sycl") refuse("{} is no language of kernels; use spirv, opencl or sycl", shown(language));
    return ask_sycl({{"ask", "compiles_sycl"}, {"device", sycl_handle_of(device)}});
}

std::vector<Device> partition_equally(const Device& device, std::int64_t compute_units) {
    return partition(device, compute_units);
}
std::vector<Device> partition_by_counts(const Device& device, const std::vector<std::int64_t>& compute_units) {
    return partition(device, compute_units);
}
std::vector<Device> partition_by_affinity(const Device& device, std::string_view domain) {
    return partition(device, domain);
}

const void* native_sycl_device(const Device& device) {
    return std::bit_cast<const void*>(
        ask_sycl({{"ask", "address"}, {"device", sycl_handle_of(device)}}).get<std::uintptr_t>());
}

Device adopt_sycl_part(const Device& parent, const void* native) {
    return part_with_handle(parent, ask_sycl({{"ask", "adopt"}, {"address", std::bit_cast<std::uintptr_t>(native)}}),
                            "part");
}

bool can_access_peer(const Device& device, const Device& peer, bool atomics) {
    return ask_sycl({{"ask", atomics ? "peer_atomics" : "peer_access"},
                     {"device", sycl_handle_of(device)},
                     {"peer", sycl_handle_of(peer)}});
}

void set_peer_access(const Device& device, const Device& peer, bool enabled) {
    ask_sycl({{"ask", enabled ? "enable_peer" : "disable_peer"},
              {"device", sycl_handle_of(device)},
              {"peer", sycl_handle_of(peer)}});
}

}  // namespace tilebind
