#include "cli/script_folder.hpp"

#include <climits>
#include <cstdlib>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind::cli {
namespace {

/// Without links and dots. Empty if there is no such file.
std::string real_path(const std::string& path) {
    std::array<char, PATH_MAX> real{};
    return realpath(path.c_str(), real.data()) != nullptr ? real.data() : "";
}

class ScriptFolder {
  public:
    ScriptFolder(const std::string& script, std::string_view home)
        : script_(real_path(script)), folder_(real_path(script.substr(0, script.rfind('/') + 1) + '.')), home_(home) {
        if (!folder_.ends_with('/')) folder_ += '/';
    }

    std::optional<SavedFile> operator()(const std::string& path) const {
        const bool is_in_home = path.starts_with("~/");
        if (!is_in_home && !path.starts_with('/')) return file_at(real_path(folder_ + path));
        if (const auto real = real_path(is_in_home ? home_ + path.substr(1) : path); !real.empty())
            return file_at(real);
        // The script was copied here from the machine that has this folder. The longest end of the path counts.
        for (auto slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
            const auto real = real_path(folder_ + path.substr(slash + 1));
            auto file = real != script_ ? file_at(real) : std::nullopt;
            if (!file) continue;
            file->is_namesake = true;
            return file;
        }
        return std::nullopt;
    }

  private:
    [[nodiscard]] std::optional<SavedFile> file_at(const std::string& real) const {
        if (!real.starts_with(folder_) || !is_regular_file(real)) return std::nullopt;
        auto text = read_start(real, limits::line_bytes + 1);
        if (text.size() > limits::line_bytes) return std::nullopt;
        return SavedFile{real.substr(folder_.size()), std::move(text)};
    }

    std::string script_;
    std::string folder_;
    std::string home_;
};

}  // namespace

SavedScripts::Reader reader_beside(const std::string& script, const Environment& environment) {
    return ScriptFolder(script, environment.get("HOME").value_or(""));
}

}  // namespace tilebind::cli
