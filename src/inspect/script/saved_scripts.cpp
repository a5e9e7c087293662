#include "script/saved_scripts.hpp"

#include "base/text.hpp"
#include "script/pasted_text.hpp"
#include "script/shell_words.hpp"

namespace tilebind {
namespace {

/// Empty unless the path is known to start in the job's folder.
std::string_view relative_path(std::string_view path) {
    const auto slash = path.find('/');
    if (slash != std::string_view::npos &&
        is_among(unmarked(path.substr(0, slash)), {".", "$PBS_O_WORKDIR", "$SLURM_SUBMIT_DIR", "${PWD}", "$(pwd)"}))
        path.remove_prefix(slash + 1);
    return path.starts_with('/') || !is_known(path) ? "" : path;
}

}  // namespace

bool is_shell(std::string_view path) {
    return is_among(path.substr(path.rfind('/') + 1), {"bash", "sh", "dash", "zsh", "ksh"});
}

bool is_shell_script(const std::string* text) {
    if (text == nullptr || !has_known_shape(text->substr(0, 1))) return false;
    const auto first = split_nonempty(std::string_view(*text).substr(0, text->find('\n')), ' ');
    return !text->starts_with("#!") || std::ranges::any_of(first, is_shell);
}

const std::string* SavedScripts::text(std::string_view path) {
    path = relative_path(path);
    if (path.empty()) return nullptr;
    auto known = texts_.find(std::string(path));
    if (known == texts_.end()) {
        const auto bytes = read_(std::string(path));
        const auto plain = holds(bytes, '\0') ? "" : plain_script(bytes);
        known =
            texts_.emplace(path, !plain.empty() && is_shell_script(&plain) ? std::optional(plain) : std::nullopt).first;
    }
    const auto& text = known->second;
    return text ? &*text : nullptr;
}

const std::string& SavedScripts::program(std::string_view path) {
    const auto [known, is_new] = programs_.try_emplace(std::string(relative_path(path)));
    if (is_new && !known->first.empty()) known->second = read_(known->first);
    return known->second;
}

std::vector<std::string> SavedScripts::paths() const {
    std::vector<std::string> found;
    for (const auto& [path, text] : texts_)
        if (text) found.push_back(path);
    return found;
}

}  // namespace tilebind
