#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilebind {

/// A vendor's library, opened at run time and never closed: drivers do not survive being unloaded.
class Library {
  public:
    /// Opens the first of `files` that loads. Throws `unavailable`, naming `what`.
    Library(std::string_view what, const std::vector<std::string>& files);

    /// Calls a C function that returns a status. One that an older release lacks gives `missing`.
    template <class... Arguments>
    int call(const char* name, Arguments... arguments) const {
        auto* function = reinterpret_cast<int (*)(Arguments...)>(symbol(name));
        return function != nullptr ? function(arguments...) : missing;
    }

    /// As `call`, and throws unless the status is 0.
    template <class... Arguments>
    void require(const char* name, Arguments... arguments) const {
        check(name, call(name, arguments...));
    }

    void check(const char* name, int status) const;
    [[nodiscard]] void* symbol(const char* name) const;

    static constexpr int missing = -1;

  private:
    std::string what_;
    void* handle_ = nullptr;
};

}  // namespace tilebind
