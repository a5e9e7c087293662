#include "calls.h"

#include <tilebind/launch.hpp>
#include <tilebind/sycl.hpp>

int main() {
    volatile int number = 0;
    TIME_ONCE("first count", number = tilebind::sycl_devices().count())
    auto& devices = tilebind::sycl_devices();
    TIME_ONCE("first get, unbound", number = devices.get())
    TIME_ONCE("bind", tilebind::bind())
    TIME_ONCE("first get, bound", number = devices.get())
    TIME_EACH("get", number = tilebind::sycl_devices().get())
    TIME_EACH("count", number = devices.count())
    const int last = number - 1;
    TIME_EACH("set", devices.set(last))
    TIME_EACH("device", const auto device = devices.device())
    const auto device = devices.device();
    TIME_EACH("set by device", devices.set(device))
    TIME_EACH("name", const auto name = devices.name(device))
    TIME_EACH("queue", const auto queue = devices.queue())
}
