#include "script/saved_scripts.hpp"

#include "base/text.hpp"
#include "script/pasted_text.hpp"
#include "script/shell_words.hpp"

namespace tilebind {
namespace {

/// As a reader takes it. Empty if it is not known.
std::string known_path(std::string_view path) {
    const auto slash = path.find('/');
    const auto start = slash == std::string_view::npos ? "" : without(unmarked(path.substr(0, slash)), "{}");
    std::string known(path);
    if (is_among(start, {".", "$PBS_O_WORKDIR", "$SLURM_SUBMIT_DIR", "$PWD", "$(pwd)"})) known.replace(0, slash, ".");
    if (start == "$HOME") known.replace(0, slash, "~");
    return is_known(known) ? known : "";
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
    const auto [known, is_new] = scripts_.try_emplace(known_path(path));
    auto& script = known->second;
    if (is_new && !known->first.empty()) {
        auto file = read_(known->first);
        if (file) file->text = file->text.empty() || holds(file->text, '\0') ? "" : plain_script(file->text);
        if (file && !file->text.empty() && is_shell_script(&file->text)) script = std::move(file);
    }
    return script ? &script->text : nullptr;
}

const std::string& SavedScripts::program(std::string_view path) {
    const auto [known, is_new] = programs_.try_emplace(known_path(path));
    const auto file = is_new && !known->first.empty() ? read_(known->first) : std::nullopt;
    if (file && !file->is_namesake) known->second = file->text;
    return known->second;
}

std::vector<std::string> SavedScripts::paths() const {
    std::vector<std::string> found;
    for (const auto& [path, script] : scripts_)
        if (script) add_once(found, script->name);
    return found;
}

}  // namespace tilebind
