#include "apply/loaded_libraries.hpp"

#include <dlfcn.h>
#include <link.h>

#include <set>

namespace tilebind {

LoadedLibrary::LoadedLibrary(const std::string& file) {
    if (auto* handle = dlopen(file.empty() ? nullptr : file.c_str(), RTLD_LAZY | RTLD_NOLOAD))
        handle_.reset(handle, dlclose);
}

void* LoadedLibrary::symbol(const char* name) const { return handle_ ? dlsym(handle_.get(), name) : nullptr; }

std::vector<std::string> loaded_files() {
    std::vector<std::string> files;
    const auto add = [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
        return 0;
    };
    dl_iterate_phdr(add, &files);
    return files;
}

std::vector<LoadedLibrary> libraries_with(const std::vector<LoadedLibrary>& libraries, const char* function) {
    std::set<void (*)()> seen{nullptr};
    std::vector<LoadedLibrary> found;
    for (const auto& library : libraries)
        if (seen.insert(library.function<void()>(function)).second) found.push_back(library);
    return found;
}

}  // namespace tilebind
