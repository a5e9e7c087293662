#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tilebind {

/// A file in a job script's folder.
struct SavedFile {
    std::string name;  ///< Its path from that folder.
    std::string text;
    bool is_namesake = false;  ///< The path that was asked for is another machine's, and only ends like this one.
};

/// The scripts that are saved in a job script's folder, which is taken to be the one that the job works in.
class SavedScripts {
  public:
    /// Takes a path from that folder, from the root or from "~/". Empty unless it leads to a file in the folder.
    using Reader = std::function<std::optional<SavedFile>(const std::string&)>;

    explicit SavedScripts(Reader read) : read_(std::move(read)) {}

    /// Null unless the path leads to a shell script there.
    const std::string* text(std::string_view path);
    /// Empty unless the path leads to a file there.
    const std::string& program(std::string_view path);
    /// The names of the shell scripts that were found.
    [[nodiscard]] std::vector<std::string> paths() const;

  private:
    Reader read_;
    std::map<std::string, std::optional<SavedFile>> scripts_;
    std::map<std::string, std::string> programs_;
};

/// False for null, and for the script of another interpreter.
bool is_shell_script(const std::string* text);
bool is_shell(std::string_view path);

}  // namespace tilebind
