#include <cctype>
#include <set>

#include "base/text.hpp"
#include "tilebind/limits.hpp"
#include "view/runtimes.hpp"
#include "view/selector.hpp"

namespace tilebind {
namespace {

std::optional<DeviceType> selector_type(std::string_view word) {
    if (word == "gpu") return DeviceType::gpu;
    if (word == "cpu") return DeviceType::cpu;
    if (word == "fpga") return DeviceType::accelerator;
    return std::nullopt;
}

class SelectorParser {
  public:
    explicit SelectorParser(std::string_view selector) : selector_(selector) {}

    std::vector<SelectorTarget> parse() {
        if (selector_.empty()) reject("it is empty", "unset it");
        const auto lowered = lower(selector_);
        for (const auto term : split_nonempty(lowered, ';')) read_term(term);
        return std::move(targets_);
    }

  private:
    [[noreturn]] void reject(std::string_view cause, std::string fix) const {
        throw trap("selector_unreadable", variable::selector, selector_, fmt::format("makes SYCL throw: {}", cause),
                   std::move(fix));
    }

    /// Offers the selector form of a label from sycl-ls or dpctl.
    [[noreturn]] void reject_filter_string(std::string_view term, const std::vector<std::string_view>& parts) const {
        const auto number = without(parts.back(), "]");
        const auto backend =
            parts[0].find("level_zero") != std::string_view::npos ? "level_zero" : without(parts[0], "[");
        reject(fmt::format(
                   "{} has too many colons; backend:type:number is a filter string, as dpctl takes it, not a selector",
                   shown(term)),
               fmt::format("set {}={}", variable::selector,
                           shell_word(printable(backend + ":" + (number.empty() ? "*" : number)))));
    }

    void read_term(std::string_view term) {
        const auto parts = split(term, ':');
        if (parts.size() > 2) reject_filter_string(term, parts);
        if (parts.size() < 2 || parts[0].empty() || parts[1].empty())
            reject(fmt::format("{} needs both a backend and devices", shown(term)),
                   "write backend:devices, as in level_zero:gpu or '*:0'");
        const bool discards = parts[0].starts_with('!');
        const auto backend = parts[0].substr(discards ? 1 : 0);
        if (!enum_named<Backend>(backend) && !holds(std::array{"*", "host", "native_cpu", "offload"}, backend))
            reject(fmt::format("{} is no backend", shown(backend)),
                   fmt::format("use {} or *, without spaces or quotes", fmt::join(enum_names<Backend>, ", ")));
        for (const auto device : split_nonempty(parts[1], ',')) {
            if (!discards && !targets_.empty() && targets_.back().discards)
                reject(fmt::format("{} follows a discarding term", shown(term)),
                       "put the terms that start with ! last");
            if (targets_.size() == limits::selector_entries)
                refuse("{} has more than {} entries, which is the limit; use * for all devices", variable::selector,
                       limits::selector_entries);
            targets_.push_back({std::string(backend), discards, selector_type(device), {}, std::string(device)});
            if (!targets_.back().type) read_path(device, targets_.back());
        }
    }

    void read_path(std::string_view device, SelectorTarget& target) const {
        const auto levels = split(device, '.');
        const auto bad = [&](std::string_view cause) {
            reject(fmt::format("{} {}", shown(device), cause), "name a device as *, gpu, cpu, N, N.M, N.* or *.*");
        };
        if (levels.size() > 3) bad("has more than three levels");
        for (const auto level : levels) {
            if (level == "*" || (level.starts_with('*') && !target.path.empty())) {
                target.path.emplace_back();
                continue;
            }
            const auto number = leading_number(level, 10);
            if (!number || *number != static_cast<int>(*number)) bad("is no device");
            if (!target.path.empty() && !target.path.back()) bad("has a number after a wildcard");
            target.path.emplace_back(static_cast<int>(*number));
        }
    }

    std::string_view selector_;
    std::vector<SelectorTarget> targets_;
};

/// What the loader makes of a term: any number counts as every device of the backend, and letter case matters.
struct LoaderTerm {
    std::string_view backend;
    bool discards = false;
    std::set<DeviceType> types;
};

/// Empty when the loader gives up on the selector and loads everything.
std::vector<LoaderTerm> loader_terms(std::string_view selector) {
    std::vector<LoaderTerm> terms;
    for (const auto text : driver_split(selector, ';')) {
        const auto key = text.substr(0, text.find(':'));
        if (key == text) return {};
        LoaderTerm term{key.substr(key.starts_with('!') ? 1 : 0), key.starts_with('!'), {}};
        if (term.backend != "*" && term.backend != "native_cpu" && !enum_named<Backend>(term.backend)) return {};
        for (const auto device : driver_split(text.substr(key.size() + 1), ',')) {
            if (device.empty()) return {};
            if (device.front() == '*' || std::isdigit(static_cast<unsigned char>(device.front())) != 0)
                term.types = {DeviceType::gpu, DeviceType::cpu, DeviceType::accelerator};
            if (const auto type = selector_type(device)) term.types.insert(*type);
        }
        terms.push_back(std::move(term));
    }
    return terms;
}

}  // namespace

std::vector<SelectorTarget> parse_selector(std::string_view selector) { return SelectorParser(selector).parse(); }

bool backend_is_loaded(const Environment& environment, Backend backend) {
    const auto filter = lower(environment.get(variable::preload_filter).value_or(""));
    if (!holds(std::array{"", "1", "y", "yes", "t", "true"}, filter)) return true;
    const auto offered = backend <= Backend::opencl
                             ? std::set{DeviceType::gpu, DeviceType::cpu, DeviceType::accelerator}
                             : std::set{DeviceType::gpu};
    bool any_accepting = false;
    bool accepted = false;
    for (const auto& term : loader_terms(environment.get(variable::selector).value_or(""))) {
        any_accepting = any_accepting || !term.discards;
        if (term.backend != "*" && term.backend != name_of(backend)) continue;
        const auto named = [&](DeviceType type) { return term.types.contains(type); };
        if (term.discards && std::ranges::all_of(offered, named)) return false;
        accepted = accepted || (!term.discards && std::ranges::any_of(offered, named));
    }
    return accepted || !any_accepting;
}

}  // namespace tilebind
