#include "probe/whole_machine.hpp"

#include <unistd.h>

#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "tilebind/environment.hpp"

namespace tilebind {

int load_whole_machine(hwloc_topology_t topology) {
    const auto environment = Environment::current();
    const auto folder = environment.get("FLUX_JOB_TMPDIR").value_or("");
    if (folder.empty() || !environment.get("HWLOC_XMLFILE").value_or("").starts_with(folder))
        return hwloc_topology_load(topology);
    // A site may give Flux itself a file in place of discovery.
    if (const std::string own(environment.get("FLUX_HWLOC_XMLFILE").value_or(""));
        !own.empty() && hwloc_topology_set_xml(topology, own.c_str()) == 0)
        return hwloc_topology_load(topology);
    // No call of hwloc's outranks the variable. Other threads may be reading the list without it, so that is never
    // freed.
    static std::mutex mutex;
    static auto* const lists = new std::vector<std::vector<char*>>;
    const std::lock_guard lock(mutex);
    auto& others = lists->emplace_back();
    for (char** entry = environ; *entry != nullptr; ++entry)
        if (!std::string_view(*entry).starts_with("HWLOC_XMLFILE=")) others.push_back(*entry);
    others.push_back(nullptr);
    char** const all = std::exchange(environ, others.data());
    const int status = hwloc_topology_load(topology);
    environ = all;
    return status;
}

}  // namespace tilebind
