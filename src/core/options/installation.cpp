#include "options/installation.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

namespace tilebind {
namespace {

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

/// The command lies in PREFIX/bin or libexec. A library lies somewhere below PREFIX/lib, as deep as site-packages.
std::string own_prefix() {
    Dl_info symbol{};
    link_map* object = nullptr;
    dladdr1(reinterpret_cast<void*>(&own_prefix), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
    std::array<char, PATH_MAX> path{};
    if (object == nullptr || *object->l_name == '\0') {
        if (readlink("/proc/self/exe", path.data(), path.size() - 1) < 0) return "";
        const auto folder = folder_of(path.data());
        return folder.ends_with("/bin") || folder.ends_with("/libexec") ? folder_of(folder) : folder;
    }
    auto library = folder_of(realpath(object->l_name, path.data()) != nullptr ? path.data() : object->l_name);
    for (auto above = library; above.find('/') != std::string::npos; above = folder_of(above))
        if (above.ends_with("/lib") || above.ends_with("/lib64")) return folder_of(above);
    return library;
}

}  // namespace

std::string installed_site_file() {
    const auto prefix = own_prefix();
    return (prefix == "/usr" ? "" : prefix) + "/etc/tilebind.conf";
}

}  // namespace tilebind
