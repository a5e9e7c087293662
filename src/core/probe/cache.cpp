#include "probe/cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <thread>

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "probe/common_folder.hpp"
#include "probe/topology.hpp"
#include "tilebind/probe.hpp"

namespace tilebind {
namespace {

/// Raised whenever discovery records something new, so that no build reads the poorer file of another.
constexpr int cache_schema = 5;

/// Changes whenever hwloc's answer could. Empty when that cannot be told.
std::optional<std::uint64_t> machine_key() {
    // hwloc reads this process's variables, whichever process the node is wanted for.
    const auto environment = Environment::current();
    for (const char* other_source : {"HWLOC_XMLFILE", "HWLOC_SYNTHETIC", "HWLOC_FSROOT", "HWLOC_CPUID_PATH"})
        if (environment.has(other_source)) return std::nullopt;
    const auto boot = read_value("/proc/sys/kernel/random/boot_id");
    if (boot.empty()) return std::nullopt;
    auto facts = fmt::format("{} {} {} {}", TILEBIND_VERSION, cache_schema, hwloc_get_api_version(), boot);
    for (const char* file : {"cpu/online", "node/online", "node/has_memory"})
        facts += '\n' + read_value(std::string("/sys/devices/system/") + file);
    for (const char* folder : {"/sys/bus/pci/devices", "/sys/class/net", "/sys/class/infiniband", "/sys/class/drm"})
        facts += fmt::format("\n{}", fmt::join(list_folder(folder), " "));
    for (const auto& [name, value] : environment.all())
        if (name.starts_with("HWLOC_")) facts += fmt::format("\n{}={}", name, value);
    return checksum(facts);
}

/// Closed if there is to be no cache. It is never in TMPDIR, which nodes may share or each launch have anew.
Descriptor cache_folder(const Environment& environment) {
    const std::string chosen(environment.get("TILEBIND_CACHE").value_or(""));
    if (lower(chosen) == "off") return Descriptor(-1);
    return chosen.empty() ? node_folder(true).descriptor : open_private_folder(chosen);
}

class CacheFile {
  public:
    CacheFile(const Descriptor& folder, std::uint64_t key)
        : folder_(folder), key_(key), name_(fmt::format("node-{:016x}", key)) {}

    [[nodiscard]] std::optional<Node> read() const {
        const auto file = open_in(folder_, name_, O_RDONLY);
        if (!is_private(file, S_IFREG)) return std::nullopt;
        const auto text = read_all(file);
        if (!text) return std::nullopt;
        const auto body = std::string_view(*text).substr(text->find('\n') + 1);
        if (!text->starts_with(seal(body))) return std::nullopt;
        Node node = from_snapshot(body);
        node.is_this_machine = true;
        return node;
    }

    void write(const Node& node) const {
        const auto body = to_snapshot(node, true);
        const auto text = seal(body) + body;
        const auto draft = fmt::format("{}.{}", name_, gettid());
        const auto file = open_in(folder_, draft, O_WRONLY | O_CREAT | O_EXCL);
        const int folder = folder_.get();
        if (!file || !append_within_limit(file, text) || renameat(folder, draft.c_str(), folder, name_.c_str()) != 0)
            unlinkat(folder, draft.c_str(), 0);
    }

  private:
    [[nodiscard]] std::string seal(std::string_view body) const {
        return fmt::format("{:016x}\n", checksum(body, key_));
    }

    const Descriptor& folder_;
    std::uint64_t key_;
    std::string name_;
};

}  // namespace

Node cached_machine_topology(const Environment& environment) {
    const auto key = machine_key();
    if (!key) return read_machine_topology();
    const auto folder = cache_folder(environment);
    if (!folder) return read_machine_topology();

    // One rank asks hwloc while the others wait for its answer. The lock dies with its holder, and a holder that is
    // merely stopped is not waited for long.
    using namespace std::chrono_literals;
    const CacheFile file(folder, *key);
    const auto deadline = std::chrono::steady_clock::now() + 1s;
    for (bool waiting = true;;) {
        if (auto node = file.read()) return std::move(*node);
        if (!waiting) break;
        waiting = flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
                  std::chrono::steady_clock::now() < deadline;
        if (waiting) std::this_thread::sleep_for(5ms);
    }
    Node node = read_machine_topology();
    if (node.is_this_machine) file.write(node);
    return node;
}

}  // namespace tilebind
