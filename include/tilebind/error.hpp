#pragma once

#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)
namespace tilebind {

enum class ErrorKind {
    bad_input,    ///< The request, a file or a variable is malformed or cannot be met.
    not_found,    ///< A well-formed name matches nothing.
    unavailable,  ///< A runtime or driver is not installed.
    failed,       ///< The system or a driver refused.
};

/// Every failure of the library. The text names the offending value and a way out.
class Error : public std::runtime_error {
  public:
    Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
    [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

  private:
    ErrorKind kind_;
};

}  // namespace tilebind
#pragma GCC visibility pop
