#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)
namespace tilebind {

/// Variables to set, in the order in which they are shown.
using Variables = std::vector<std::pair<std::string, std::string>>;

/// Environment variables as a value, so that every rule can be asked about any environment.
class Environment {
  public:
    using Map = std::map<std::string, std::string, std::less<>>;

    Environment() = default;
    Environment(std::initializer_list<Map::value_type> variables) : variables_(variables) {}
    /// From a null-terminated array of "NAME=value".
    explicit Environment(const char* const* entries);
    /// A copy of this process's environment.
    static Environment current();

    [[nodiscard]] std::optional<std::string_view> get(std::string_view name) const;
    [[nodiscard]] bool has(std::string_view name) const { return get(name).has_value(); }
    void set(const std::string& name, std::string value);
    void unset(const std::string& name);
    [[nodiscard]] Environment with(const Variables& changes) const;
    [[nodiscard]] const Map& all() const { return variables_; }

    /// Whether it came from `current`, and has not been edited.
    [[nodiscard]] bool is_this_process() const { return bindings_.has_value(); }
    /// Whether it is this process's, and a binding has written to that since. It takes no lock.
    [[nodiscard]] bool is_outdated() const;

  private:
    Map variables_;
    std::optional<unsigned> bindings_;  // How many the process had made when it was copied.
};

}  // namespace tilebind
#pragma GCC visibility pop
