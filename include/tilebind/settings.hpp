#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tilebind/plan.hpp"

#pragma GCC visibility push(default)
namespace tilebind {

/// One option with its value, and where it was given.
struct Setting {
    std::string name;  ///< A request option, "node" or "quiet", without dashes. "no-NAME" takes back a default.
    std::optional<std::string> value;  ///< A switch without one is on.
    std::string source = {};           ///< "FILE:LINE" or a variable's name; empty for what the caller typed.
    std::string overruled_by = {};  ///< The later source that replaced or contradicts it; empty while it is in force.

    [[nodiscard]] std::string origin() const { return source.empty() ? "the command line" : source; }
};

/// The site's file, then TILEBIND_NODE and TILEBIND_OPTIONS, then what was typed. A later source goes before an earlier
/// one, both where it names the same option and where the two cannot go together.
class Settings {
  public:
    /// Reads the site's file. Throws for a bad key or value, naming its source. `site` is more of the site's
    /// defaults, from `parse_options`, which count as if they followed its file.
    explicit Settings(const Environment& environment, const std::vector<Setting>& typed = {},
                      const std::vector<Setting>& site = {});

    [[nodiscard]] const Request& request() const { return request_; }
    [[nodiscard]] bool quiet() const { return value_of("quiet") == "true"; }
    /// As `load_node` takes it.
    [[nodiscard]] std::string node_source() const { return value_of("node").value_or(""); }
    /// What the site's file says of how jobs run.
    [[nodiscard]] const SiteFacts& site_facts() const { return site_facts_; }
    /// From the earliest source to the latest.
    [[nodiscard]] const std::vector<Setting>& all() const { return all_; }
    /// An error's text, with the source of each option that it mentions and that was not typed.
    [[nodiscard]] std::string with_sources(std::string message) const;

  private:
    void add_source(const std::vector<Setting>& later);
    [[nodiscard]] std::optional<std::string> value_of(std::string_view name) const;

    std::vector<Setting> all_;
    Request request_;
    SiteFacts site_facts_;
};

/// The request that `tilebind run` follows when no option is typed. Start from it to keep the site's defaults.
Request default_request(const Environment& environment = Environment::current());

/// Reads options as TILEBIND_OPTIONS holds them: "--per card --no-smt", or "per=card,no-smt".
std::vector<Setting> parse_options(std::string_view text, const std::string& source = {});

}  // namespace tilebind
#pragma GCC visibility pop
