#include "live/library.hpp"

#include <dlfcn.h>

#include "base/text.hpp"

namespace tilebind {

Library::Library(std::string_view what, const std::vector<std::string>& files) : what_(what) {
    std::string cause;
    for (const auto& file : files) {
        if ((handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) != nullptr) return;
        // A file that is there and lacks a dependency says more than one that is not there.
        const std::string_view error = dlerror();
        if (cause.empty() || error.find(file.substr(file.rfind('/') + 1)) == std::string_view::npos) cause = error;
    }
    fail(ErrorKind::unavailable, "{} is missing ({})", what, cause);
}

void* Library::symbol(const char* name) const { return dlsym(handle_, name); }

void Library::check(const char* name, int status) const {
    if (status == missing) fail(ErrorKind::unavailable, "{} lacks {}; install a newer release", what_, name);
    if (status != 0)
        fail(ErrorKind::failed, "{} failed in {} with status {:#x}; check the driver's installation", what_, name,
             static_cast<unsigned>(status));
}

}  // namespace tilebind
