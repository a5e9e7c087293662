#include "tilebind/environment.hpp"

#include <unistd.h>

#include "base/process_record.hpp"

namespace tilebind {

Environment::Environment(const char* const* entries) {
    for (; entries != nullptr && *entries != nullptr; ++entries) {
        const std::string_view entry = *entries;
        const auto equals = entry.find('=');
        if (equals != std::string_view::npos) variables_.emplace(entry.substr(0, equals), entry.substr(equals + 1));
    }
}

Environment Environment::current() {
    const unsigned bindings = tilebind_process_record.bindings;
    Environment copy(environ);
    copy.bindings_ = bindings;
    return copy;
}

bool Environment::is_outdated() const { return bindings_ && *bindings_ != tilebind_process_record.bindings; }

void Environment::set(const std::string& name, std::string value) {
    variables_[name] = std::move(value);
    bindings_.reset();
}

void Environment::unset(const std::string& name) {
    variables_.erase(name);
    bindings_.reset();
}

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
