#pragma once

#include "options/request.hpp"
#include "tilebind/settings.hpp"

namespace tilebind {

/// A default that could not be met.
struct DroppedDefault {
    const RequestOption* option;
    std::string note;  ///< Empty if it was only another rank's.
};

/// A request, and where each of its options came from.
struct Options {
    Request request;
    /// One without a source was typed, and the rest are defaults. A default that gives way keeps its entry.
    std::vector<Setting> settings = {};
    std::vector<std::string> notes = {};
    std::vector<DroppedDefault> dropped = {};
    bool is_node_typed = false;

    /// Null for an option that nothing has set. "no-NAME" counts as NAME.
    [[nodiscard]] const Setting* find(std::string_view name) const;
    [[nodiscard]] bool is_default(std::string_view name) const;
    [[nodiscard]] bool is_typed(std::string_view name) const { return find(name) != nullptr && !is_default(name); }
    /// Whether a typed option with any of these bits of `affects` is one that doing nothing would not meet.
    [[nodiscard]] bool has_typed_change(unsigned effects) const;
    [[nodiscard]] bool has_dropped(const RequestOption& option) const;

    /// Adds an option that nobody typed, unless it contradicts the others.
    void offer_default(std::string name, std::string value, std::string source);
    /// Resets the options that pass the test and that nobody typed.
    void drop_defaults(const OptionTest& is_dropped);
    /// Resets those that cannot go with what was typed.
    void drop_contradicted_defaults();
};

Options options_of(const Settings& settings);
/// For a request that a program filled in: what it has set or changed counts as typed.
Options options_of(const Request& request);

}  // namespace tilebind
