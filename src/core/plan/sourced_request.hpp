#pragma once

#include <functional>

#include "tilebind/settings.hpp"

namespace tilebind {

/// A request, and where each of its options came from.
struct SourcedRequest {
    Request request;
    std::vector<Setting> options = {};  ///< Those in force. One without a source was typed, and the rest are defaults.
    std::vector<std::string> notes = {};
    bool is_node_typed = false;

    /// Null for an option that nothing has set. "no-NAME" counts as NAME.
    [[nodiscard]] const Setting* find(std::string_view name) const;
    /// Whether a typed option with any of these bits of `affects` is one that doing nothing would not meet.
    [[nodiscard]] bool has_typed_change(unsigned effects) const;
    [[nodiscard]] bool is_default(std::string_view name) const;
    [[nodiscard]] bool is_typed(std::string_view name) const { return find(name) != nullptr && !is_default(name); }
};

SourcedRequest with_sources(const Settings& settings);
/// For a request that a program filled in: what differs from the environment's defaults counts as typed.
SourcedRequest with_sources(const Request& request, const Environment& environment);

/// Without the defaults that would override a variable that the user set.
SourcedRequest yielding_to(const Environment& environment, SourcedRequest asked);

using OptionSet = std::vector<const RequestOption*>;
/// Calls `attempt` until it takes a request, and returns that: the whole one, or else one without the defaults that
/// cannot be met, each of which gets a note. Throws if what was typed cannot be met by itself. `attempt` also learns
/// which are dropped, among those and the defaults of `other_ranks`.
Request fit_defaults(const SourcedRequest& asked, std::vector<std::string>& notes,
                     const std::function<void(const Request&, const OptionSet& dropped)>& attempt,
                     const OptionSet& other_ranks = {});
/// As `plan` does it for the request that `fit_defaults` leaves.
Plan plan_with_defaults(const SourcedRequest& asked, const Environment& environment,
                        const std::function<Plan(const Request&)>& plan);

}  // namespace tilebind
