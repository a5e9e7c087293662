#pragma once

#include <memory>
#include <string>
#include <vector>

namespace tilebind {

/// A shared library that this process has loaded by itself, kept open for as long as this value lives.
class LoadedLibrary {
  public:
    /// Loads nothing. For a file that is not loaded, every function is null.
    explicit LoadedLibrary(const std::string& file);

    /// Null unless it, or a library that it needs, has the function.
    template <class Signature>
    [[nodiscard]] Signature* function(const char* name) const {
        return reinterpret_cast<Signature*>(symbol(name));
    }

  private:
    [[nodiscard]] void* symbol(const char* name) const;

    std::shared_ptr<void> handle_;
};

/// The paths of the program, which is empty, and of all its libraries.
std::vector<std::string> loaded_files();
/// One library for each distinct function of this name. Python's packages often bring a copy of their own.
std::vector<LoadedLibrary> libraries_with(const std::vector<LoadedLibrary>& libraries, const char* function);

}  // namespace tilebind
