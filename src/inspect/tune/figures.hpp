#pragma once

#include <memory>
#include <string>
#include <vector>

namespace tilebind {

/// Finds the figures that a program prints, by the pattern of `--score`.
class FigurePattern {
  public:
    /// Throws for a pattern that is malformed or has several groups.
    explicit FigurePattern(const std::string& pattern);

    /// What its group, or else the whole pattern, matches in one line. Matches that are no number are left out.
    [[nodiscard]] std::vector<double> figures_in(std::string_view line) const;

  private:
    struct Compiled;
    std::shared_ptr<const Compiled> compiled_;
};

}  // namespace tilebind
