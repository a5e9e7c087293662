#pragma once

#include <span>

#include "script/variables.hpp"
#include "tilebind/node.hpp"

namespace tilebind {

/// The modules that a script has loaded. Their files are not read, but the site may say what one sets.
class LoadedModules {
  public:
    /// Applies a `module` or `ml` command. False for any other.
    bool follow(const SiteFacts& site, std::span<const Word> words, ShellVariables& variables);
    /// In the order of loading.
    [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  private:
    void load(const SiteFacts& site, const std::string& name, ShellVariables& variables);
    /// Every module, for an empty name.
    void unload(const SiteFacts& site, std::string_view name, ShellVariables& variables);

    std::vector<std::string> names_;
};

}  // namespace tilebind
