#include "script/variables.hpp"

#include "base/text.hpp"
#include "script/setting_names.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

std::size_t bytes_of(const ShellVariable& variable) {
    std::size_t bytes = 0;
    for (const auto& [key, value] : variable.items) bytes += 16 + key.size() + value.size();
    return bytes;
}

/// Copying bytes is far cheaper than reading them as shell.
std::size_t cost_of(const ShellVariable& variable) { return 16 * variable.items.size() + bytes_of(variable) / 64; }

/// The working folder is not known, so a file goes by the last part of its path.
std::string file_key(std::string_view path) { return fmt::format("/{}", path.substr(path.rfind('/') + 1)); }

/// The shell's own state is kept under names that no script can use, so that it is taken back and merged like the rest.
std::string export_key(std::string_view name) { return fmt::format("-x {}", name); }

/// The words that all values start with.
std::optional<std::string> common_words(const std::vector<std::optional<ShellVariable>>& versions) {
    std::vector<std::string_view> values;
    for (const auto& one : versions) {
        if (!one || one->items.size() != 1 || one->item("0") == nullptr) return std::nullopt;
        values.emplace_back(*one->item("0"));
    }
    const auto shortest = std::ranges::min(values, {}, &std::string_view::size);
    const auto extends = [&](std::string_view value) {
        return value == shortest || (value.starts_with(shortest) && value[shortest.size()] == ' ');
    };
    if (!shortest.empty() && std::ranges::all_of(values, extends)) return std::string(shortest);
    auto words = split(shortest, ' ');
    words.erase(std::ranges::find_if_not(words, is_known), words.end());
    for (const auto value : values) words.erase(std::ranges::mismatch(words, split(value, ' ')).in1, words.end());
    // What follows `python` or `python -m` may be a launcher's module.
    while (!words.empty() && (words.back().empty() || words.back().starts_with('-'))) words.pop_back();
    return words.size() > 1 ? std::optional(joined(words, " ")) : std::nullopt;
}

}  // namespace

const std::string* ShellVariable::item(std::string_view key) const {
    for (const auto& one : items)
        if (one.first == key) return &one.second;
    return nullptr;
}

void ShellVariable::set_item(const std::string& key, std::string value) {
    const auto order = [](const std::string& one) { return std::pair(one.size(), std::string_view(one)); };
    auto at = std::ranges::partition_point(items, [&](const auto& one) { return order(one.first) < order(key); });
    if (at == items.end() || at->first != key) at = items.emplace(at, key, "");
    at->second = std::move(value);
}

bool ShellVariable::has_known_items() const {
    return std::ranges::all_of(items, [](const auto& one) { return has_known_shape(one.second); });
}

const ShellVariable* ShellVariables::find(std::string_view name) const {
    const auto found = variables_.find(name);
    if (found == variables_.end()) return nullptr;
    spend(cost_of(found->second));
    if (found->second.is_inherited && withheld != nullptr && withheld->values.has(name)) withheld->wanted.emplace(name);
    return &found->second;
}

std::string ShellVariables::value(const std::string& name) const {
    const auto* variable = find(name);
    if (variable == nullptr) return unknown_text(fmt::format("${{{}}}", name));
    return variable->item("0") != nullptr ? *variable->item("0") : "";
}

void ShellVariables::toggle_in_digest(const std::string& name, const ShellVariable& variable) {
    const bool is_export = !variable.is_inherited && (variable.is_exported || variable.items.empty());
    if (!is_file(name) && !is_export) return;
    const auto* value = variable.item("0");
    const auto hash = std::hash<std::string>()(value != nullptr ? name + '=' + *value : name);
    (is_file(name) ? files_digest_ : exports_digest_) ^= hash;
    if (!is_file(name) && may_be_setting(name)) settings_digest_ ^= hash;
}

void ShellVariables::put(const std::string& name, std::optional<ShellVariable> variable) {
    const auto found = variables_.find(name);
    const auto* before = found != variables_.end() ? &found->second : nullptr;
    if (before != nullptr) spend(cost_of(*before));
    if (before != nullptr ? variable == *before : !variable) return;
    if (recordings_ > 0) journal_.emplace_back(name, before != nullptr ? std::optional(*before) : std::nullopt);
    if (before != nullptr) toggle_in_digest(name, *before);
    if (!variable) {
        variables_.erase(name);
        return;
    }
    spend(cost_of(*variable));
    if (bytes_of(*variable) > limits::line_bytes) variable->items = {{"0", unknown_text("$" + name)}};
    toggle_in_digest(name, *variable);
    variables_[name] = std::move(*variable);
}

void ShellVariables::assign(const std::string& name, std::string value, const std::string& key) {
    const auto* before = find(name);
    auto variable = before != nullptr ? *before : ShellVariable{};
    variable.is_inherited = false;
    variable.is_exported = variable.is_exported || exports_on_assignment(name);
    if (variable.attribute == ShellVariable::Attribute::opaque) value = unknown_text("$" + name);
    variable.set_item(key, std::move(value));
    put(name, std::move(variable));
}

void ShellVariables::inherit(const std::string& name, std::optional<std::string> value) {
    if (value && withheld != nullptr && withheld->values.get(name) == *value) value = unknown_word("$" + name);
    ShellVariable variable{{}, value.has_value(), false, true};
    if (value) variable.set_item("0", std::move(*value));
    put(name, std::move(variable));
}

void ShellVariables::set_arguments(const std::vector<std::string>& arguments) {
    ShellVariable variable;
    for (const auto& argument : arguments) variable.set_item(std::to_string(variable.items.size() + 1), argument);
    put("@", std::move(variable));
}

void ShellVariables::forget(const std::string& name) {
    if (name == "@") return put(name, std::nullopt);
    const auto* before = find(name);
    ShellVariable variable{{{"0", unknown_text(fmt::format("${{{}}}", name))}}};
    variable.is_exported = (before != nullptr && before->is_exported) || exports_on_assignment(name);
    if (before != nullptr) variable.attribute = before->attribute;
    put(name, std::move(variable));
}

void ShellVariables::export_later(const std::string& name, bool is_on) {
    put(export_key(name), is_on ? std::optional(ShellVariable{}) : std::nullopt);
}

bool ShellVariables::exports_on_assignment(const std::string& name) const {
    return name_length(name) > 0 && (variables_.contains(export_key("")) || variables_.contains(export_key(name)));
}

const std::string* ShellVariables::file(std::string_view path) const {
    const auto* variable = find(file_key(path));
    return variable != nullptr ? variable->item("0") : nullptr;
}

const std::string* ShellVariables::script(std::string_view path) const {
    if (const auto* written = file(path)) return is_shell_script(written) ? written : nullptr;
    return saved != nullptr ? saved->text(path) : nullptr;
}

void ShellVariables::write_file(std::string_view path, std::string text) {
    if (!path.starts_with("/dev/")) assign(file_key(path), std::move(text));
}

std::size_t ShellVariables::record() {
    ++recordings_;
    return journal_.size();
}

ShellVariables::Changes ShellVariables::undo(std::size_t start) {
    Changes changes;
    // Taking a change back is no change to record.
    const int outer = recordings_ - 1;
    recordings_ = 0;
    for (; journal_.size() > start; journal_.pop_back()) {
        auto& [name, before] = journal_.back();
        if (const auto* now = find(name); !changes.contains(name))
            changes[name] = now != nullptr ? std::optional(*now) : std::nullopt;
        put(name, std::move(before));
    }
    recordings_ = outer;
    return changes;
}

void ShellVariables::forget_changes(std::size_t start) {
    std::set<std::string> names;
    for (auto at = start; at < journal_.size(); ++at)
        if (name_length(journal_[at].first) > 0) names.insert(journal_[at].first);
    for (const auto& name : names) forget(name);
}

void ShellVariables::merge(const std::vector<Changes>& outcomes) {
    std::map<std::string, std::vector<std::optional<ShellVariable>>> versions;
    for (const auto& changes : outcomes)
        for (const auto& [name, variable] : changes) versions[name].push_back(variable);
    for (auto& [name, all] : versions) {
        if (const auto* before = find(name); all.size() < outcomes.size())
            all.push_back(before != nullptr ? std::optional(*before) : std::nullopt);
        // Once exported, it stays so.
        const auto exported = std::ranges::find_if(all, [](auto& one) { return one && one->is_exported; });
        put(name, exported != all.end() ? *exported : all[0]);
        if (std::ranges::count(all, all[0]) == count_of(all)) continue;
        forget(name);
        if (const auto words = name_length(name) > 0 ? common_words(all) : std::nullopt) {
            const auto rest = value(name);
            assign(name, words->ends_with(rest) ? *words : *words + ' ' + rest);
        }
    }
}

std::vector<Word> ShellVariables::exports() const {
    std::vector<Word> words;
    for (const auto& [name, variable] : variables_) {
        if (variable.is_inherited || name_length(name) == 0) continue;
        if (variable.items.empty()) words.push_back({name, name});
        if (variable.is_exported && variable.item("0") != nullptr)
            words.push_back(word_of(name + '=' + *variable.item("0")));
    }
    return words;
}

ShellVariables ShellVariables::for_child() const {
    ShellVariables child;
    child.work_left_ = work_left_;
    child.saved = saved;
    child.withheld = withheld;
    child.defaulted = defaulted;
    child.unfollowed = unfollowed;
    for (const auto& [name, variable] : variables_) {
        spend(16);
        if (name == "@" || name == "IFS" || name.starts_with(export_key(""))) continue;
        // The child is known not to have what this shell keeps to itself.
        if (variable.is_exported || is_file(name) || variable.items.empty())
            child.put(name, variable);
        else
            child.inherit(name, std::nullopt);
    }
    return child;
}

void ShellVariables::spend(std::size_t bytes) const {
    *work_left_ -= std::min(bytes, *work_left_);
    if (*work_left_ == 0)
        refuse("the script expands to more than the audit follows; give only the launch and what it needs");
}

}  // namespace tilebind
