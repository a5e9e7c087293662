#include "tilebind/environment.hpp"

#include <unistd.h>

namespace tilebind {

Environment::Environment(const char* const* entries) {
    for (; entries != nullptr && *entries != nullptr; ++entries) {
        const std::string_view entry = *entries;
        const auto equals = entry.find('=');
        if (equals != std::string_view::npos) variables_.emplace(entry.substr(0, equals), entry.substr(equals + 1));
    }
}

Environment Environment::current() { return Environment(environ); }

std::optional<std::string_view> Environment::get(std::string_view name) const {
    const auto found = variables_.find(name);
    if (found == variables_.end()) return std::nullopt;
    return found->second;
}

Environment Environment::with(const Variables& changes) const {
    Environment changed = *this;
    for (const auto& [name, value] : changes) changed.set(name, value);
    return changed;
}

}  // namespace tilebind
