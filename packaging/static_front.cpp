// The tarball's command is linked twice. Loading even glibc's own libraries is a quarter of a launch, so bin/tilebind
// is static and does `run` itself. A static program can load no driver and heeds no LD_PRELOAD, so for all else it
// becomes libexec/tilebind, its ordinary twin. The linker's --wrap puts this before main().
#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "options/installation.hpp"

extern "C" {

int __real_main(int argc, char** argv);

void* __wrap_dlopen(const char* /*file*/, int /*flags*/) { return nullptr; }

const char* __wrap_dlerror() {
    return "this copy of the command finds no libexec/tilebind, which loads drivers; put the tarball's bin on the PATH";
}

int __wrap_main(int argc, char** argv) {
    const bool is_run = argc > 1 && std::string_view(argv[1]) == "run";
    if (is_run && getenv("LD_PRELOAD") == nullptr) return __real_main(argc, argv);
    if (const auto prefix = tilebind::installation_prefix()) execv((*prefix + "/libexec/tilebind").c_str(), argv);
    return __real_main(argc, argv);
}
}
