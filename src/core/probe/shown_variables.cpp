#include "probe/shown_variables.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "probe/processes.hpp"

namespace tilebind {
namespace {

constexpr const char* file_name = "tilebind-variables";

std::vector<std::string> files_of(const std::string& process) {
    return descriptors_of(process, fmt::format("/memfd:{} ", file_name));
}

}  // namespace

void show_own_variables() {
    // An earlier file may be shared with the process that forked this one, so it is not written again.
    for (const auto& path : files_of("/proc/self/")) close(whole_number(split(path, '/').back()).value_or(-1));
    std::string block;
    for (char** entry = environ; *entry != nullptr; ++entry) block += fmt::format("{}{}", *entry, '\0');
    Descriptor file(memfd_create(file_name, MFD_CLOEXEC));
    if (file && append_within_limit(file, block)) file.release();
}

std::optional<Environment> variables_in_force(pid_t pid) {
    for (const auto& path : files_of(proc_path(pid, "")))
        if (const auto block = is_regular_file(path) ? read_file(path) : std::nullopt) return parse_variables(*block);
    return std::nullopt;
}

}  // namespace tilebind
