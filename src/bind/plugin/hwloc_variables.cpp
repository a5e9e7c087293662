#include "plugin/hwloc_variables.hpp"

#include <unistd.h>
#include <utility>

#include "base/text.hpp"

namespace tilebind {
namespace {

std::vector<std::string> entries_for(const Environment& job) {
    auto environment = Environment::current();
    for (const char* name : {"HWLOC_XMLFILE", "HWLOC_SYNTHETIC", "HWLOC_FSROOT", "HWLOC_THISSYSTEM"}) {
        environment.unset(name);
        if (const auto value = job.get(name)) environment.set(name, std::string(*value));
    }
    environment.set("HWLOC_PLUGINS_PATH", "/dev/null");
    return assignments_of({environment.all().begin(), environment.all().end()});
}

}  // namespace

HwlocVariables::HwlocVariables(const Environment& job)
    : entries_(entries_for(job)),
      pointers_(pointers_to(entries_)),
      earlier_(std::exchange(environ, pointers_.data())) {}

HwlocVariables::~HwlocVariables() { environ = earlier_; }

}  // namespace tilebind
