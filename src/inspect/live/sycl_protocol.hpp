#pragma once

#include <nlohmann/json.hpp>

#include "tilebind/inventory.hpp"

// The SYCL module may be built by another compiler against another C++ library, so only JSON text crosses to it.
// A request is {"ask": WHAT, ...}; the reply is {"answer": ...} or {"error": TEXT}, valid until the thread's next call.
extern "C" const char* tilebind_sycl_ask_v1(const char* request);

namespace tilebind {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RuntimeDevice, backend, type, platform, sycl_handle, uuid, pci, is_slice,
                                   is_composite, is_listed, sub_devices, composite)

}  // namespace tilebind
