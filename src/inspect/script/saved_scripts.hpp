#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tilebind {

/// The scripts that are saved in a job script's folder, which is taken to be the one that the job works in.
class SavedScripts {
  public:
    /// Gives the text at a relative path, or an empty one.
    using Reader = std::function<std::string(const std::string&)>;

    explicit SavedScripts(Reader read) : read_(std::move(read)) {}

    /// Null unless the path leads from that folder to a shell script.
    const std::string* text(std::string_view path);
    /// Empty unless the path leads from that folder to a file.
    const std::string& program(std::string_view path);
    /// The paths of the shell scripts that were found.
    [[nodiscard]] std::vector<std::string> paths() const;

  private:
    Reader read_;
    std::map<std::string, std::optional<std::string>> texts_;
    std::map<std::string, std::string> programs_;
};

/// False for null, and for the script of another interpreter.
bool is_shell_script(const std::string* text);
bool is_shell(std::string_view path);

}  // namespace tilebind
