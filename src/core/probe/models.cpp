#include "probe/models.hpp"

#include "base/text.hpp"
#include "node/site.hpp"
#include "tilebind/probe.hpp"

namespace tilebind {
namespace {

struct Model {
    std::string_view name;
    std::string_view snapshot;
};

// One entry for each file in data/models.
constexpr std::array models{
#include "models.inc"
};

/// Parses only the models whose text has `part`, since ranks ask this as they start.
SiteFacts first_site(const std::string& part, const std::function<bool(const SiteFacts&)>& fits) {
    for (const auto& model : models) {
        if (!has_text(model.snapshot, part)) continue;
        auto site = from_snapshot(model.snapshot, model.name).site;
        if (fits(site)) return site;
    }
    return {};
}

}  // namespace

std::vector<std::string> model_names() {
    return transformed(models, [](const Model& model) { return std::string(model.name); });
}

std::optional<Node> model_named(std::string_view name) {
    const auto* model = first_where(models, [&](const Model& one) { return one.name == name; });
    return model != nullptr ? std::optional(from_snapshot(model->snapshot, name)) : std::nullopt;
}

SiteFacts site_that_states(std::string_view key) {
    return first_site(fmt::format("\"{}\"", key),
                      [&](const SiteFacts& site) { return holds(site, key, &SiteFact::key); });
}

SiteFacts site_shown_by(const Environment& environment) {
    const auto is_set = [&](const auto& sign) {
        return lower(environment.get(sign.first).value_or("")) == sign.second;
    };
    return first_site(std::string(site_key::known_by), [&](const SiteFacts& site) {
        const auto signs = site_variables(site_value(site, site_key::known_by));
        return !signs.empty() && std::ranges::all_of(signs, is_set);
    });
}

}  // namespace tilebind
