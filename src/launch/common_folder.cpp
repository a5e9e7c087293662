#include "launch/common_folder.hpp"

#include <unistd.h>

#include <sstream>

#include "base/text.hpp"

namespace tilebind {
namespace {

/// In a user namespace everyone may be root.
long long real_user() {
    const long long user = geteuid();
    std::istringstream ranges(read_value("/proc/self/uid_map"));
    for (long long inside = 0, outside = 0, count = 0; ranges >> inside >> outside >> count;)
        if (user >= inside && user - inside < count) return outside + user - inside;
    return user;
}

}  // namespace

CommonFolder common_folder(const Environment& environment) {
    if (const std::string chosen(environment.get("TILEBIND_MEETING").value_or("")); !chosen.empty())
        return {chosen, open_private_folder(chosen)};
    const auto name = fmt::format("tilebind-{}", real_user());
    if (auto memory = open_private_folder("/dev/shm/" + name)) return {"/dev/shm/" + name, std::move(memory)};
    return {"/tmp/" + name, open_private_folder("/tmp/" + name)};
}

}  // namespace tilebind
