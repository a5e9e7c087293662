#include "node/site.hpp"

#include "base/text.hpp"

namespace tilebind {
namespace {

struct SiteKey {
    enum class Form { choice, names, variables, order };

    std::string_view name;
    Form form;
    Names choices = {};
};

const Table<SiteKey> site_keys{
    {site_key::known_by, SiteKey::Form::variables},
    {site_key::whole_nodes, SiteKey::Form::names},
    {site_key::shared_nodes, SiteKey::Form::names},
    {site_key::slurm_cpus, SiteKey::Form::choice, {"cores", "threads"}},
    {site_key::slurm_cpu_bind, SiteKey::Form::choice, {"threads", "cores", "ldoms", "sockets"}},
    {site_key::slurm_sockets, SiteKey::Form::choice, {"socket", "numa", "l3cache"}},
    {site_key::mpibind, SiteKey::Form::choice, {"on", "off"}},
    {site_key::variables, SiteKey::Form::variables},
    {site_key::module, SiteKey::Form::variables},
    {site_key::script, SiteKey::Form::choice, {"tiles", "cards", "cards-reversed"}},
    {site_key::gpu_order, SiteKey::Form::order},
};

const SiteKey* site_key_of(std::string_view key) {
    return first_where(site_keys, [&](const SiteKey& row) {
        return row.name.ends_with('.') ? key.starts_with(row.name) && key != row.name : key == row.name;
    });
}

/// "2,0,1": each number below their count, once.
bool is_order(std::string_view text) {
    auto numbers = transformed(split(text, ','), [](auto entry) { return whole_number(entry).value_or(-1); });
    std::ranges::sort(numbers);
    return numbers == indices_below(numbers.size());
}

}  // namespace

bool is_site_key(std::string_view key) { return site_key_of(key) != nullptr; }

void validate(const SiteFact& fact) {
    using Form = SiteKey::Form;
    const auto* row = site_key_of(fact.key);
    if (row == nullptr || fact.value.empty()) return;
    const auto reject = [&](const std::string& way_out) {
        refuse("{} cannot be {}; {}", printable(fact.key), shown(fact.value), way_out);
    };
    if (row->form == Form::choice && !is_among(fact.value, row->choices))
        reject(fmt::format("use one of {}", fmt::join(row->choices, ", ")));
    if (row->form == Form::order && fact.value != "reversed" && !is_order(fact.value))
        reject("write reversed, or each GPU's number once, as in 2,3,0,1");
    for (const auto word : split_nonempty(fact.value, ' '))
        if (row->form == Form::variables && (!holds(word, '=') || word.starts_with('=')))
            reject("write NAME=VALUE, with spaces between several");
}

std::string_view site_value(const SiteFacts& site, std::string_view key, std::string_view name) {
    std::string_view value;
    for (const auto& fact : site)
        if (fact.key.starts_with(key) && std::string_view(fact.key).substr(key.size()) == name) value = fact.value;
    return value;
}

Variables site_variables(std::string_view value) {
    Variables variables;
    for (const auto word : split_nonempty(value, ' '))
        variables.emplace_back(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
    return variables;
}

}  // namespace tilebind
