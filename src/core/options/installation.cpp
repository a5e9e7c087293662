#include "options/installation.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>
#include <array>
#include <climits>
#include <cstdlib>

#include "base/files.hpp"
#include "base/text.hpp"

namespace tilebind {
namespace {

constexpr const char* own_program = "/proc/self/exe";

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

std::string real_path(const std::string& path) {
    std::array<char, PATH_MAX> real{};
    return realpath(path.c_str(), real.data()) != nullptr ? real.data() : path;
}

std::string site_file_in(const std::string& prefix) { return (prefix == "/usr" ? "" : prefix) + "/etc/tilebind.conf"; }

/// It lies in PREFIX/bin or libexec.
std::string prefix_of_command(const std::string& path) {
    const auto folder = folder_of(path);
    return folder.ends_with("/bin") || folder.ends_with("/libexec") ? folder_of(folder) : folder;
}

/// It lies somewhere below PREFIX/lib, as deep as site-packages.
std::string prefix_of_library(const std::string& path) {
    auto folder = folder_of(path);
    for (auto above = folder; holds(above, '/'); above = folder_of(above))
        if (above.ends_with("/lib") || above.ends_with("/lib64")) return folder_of(above);
    return folder;
}

/// A program's first page has its build id, or at least the sizes of all its parts.
bool is_own_program(const std::string& path) {
    constexpr std::size_t page = 4096;
    return is_regular_file(path) && read_start(path, page) == read_start(own_program, page);
}

bool is_open_to_all(const std::string& folder) {
    struct stat status {};
    return stat(folder.c_str(), &status) == 0 && (status.st_mode & S_IWOTH) != 0;
}

std::string own_commands_prefix() {
    std::array<char, PATH_MAX> path{};
    if (readlink(own_program, path.data(), path.size() - 1) < 0) return "";
    auto prefix = prefix_of_command(path.data());
    const bool is_installed = exists(prefix + "/share/tilebind") || exists(site_file_in(prefix));
    if (is_installed && !is_open_to_all(prefix)) return prefix;
    const char* const folders = getenv("PATH");
    for (const auto& original : places_on_path("tilebind", folders != nullptr ? folders : ""))
        if (is_own_program(original)) return prefix_of_command(real_path(original));
    return prefix;
}

std::string own_prefix() {
    Dl_info symbol{};
    link_map* object = nullptr;
    dladdr1(reinterpret_cast<void*>(&own_prefix), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
    const bool is_library = object != nullptr && *object->l_name != '\0';
    return is_library ? prefix_of_library(real_path(object->l_name)) : own_commands_prefix();
}

}  // namespace

std::optional<std::string> installation_prefix() {
    auto prefix = own_prefix();
    if (is_open_to_all(prefix)) return std::nullopt;
    return prefix;
}

std::optional<std::string> installed_site_file() {
    const auto prefix = installation_prefix();
    return prefix ? std::optional(site_file_in(*prefix)) : std::nullopt;
}

}  // namespace tilebind
