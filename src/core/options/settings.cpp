// Which of the sources' settings are in force.
#include <cerrno>

#include "base/files.hpp"
#include "base/text.hpp"
#include "node/site.hpp"
#include "options/installation.hpp"
#include "options/request.hpp"
#include "options/setting_syntax.hpp"

namespace tilebind {
namespace {

Request request_from(const std::vector<Setting>& settings) {
    Request request;
    for (const auto& setting : settings)
        if (setting.overruled_by.empty() && setting.value && setting.name != "node" && setting.name != "quiet")
            set_option(request, setting.name, *setting.value);
    return request;
}

/// Why the settings in force cannot go together; empty if they can.
std::string contradiction_in(const std::vector<Setting>& settings) try {
    validate(request_from(settings));
    return "";
} catch (const Error& error) {
    return error.what();
}

/// Overrules as few of the first `earlier` settings as it takes, the earliest first. One can depend on another, as
/// --slices does on --per, so each is tried again until none more fits.
void give_way(std::vector<Setting>& settings, std::size_t earlier, const std::string& later_origin) {
    std::vector<Setting*> waiting;
    for (auto at = earlier; at-- > 0;)
        if (settings[at].overruled_by.empty()) waiting.push_back(&settings[at]);
    for (auto* setting : waiting) setting->overruled_by = later_origin;
    const auto fits = [&](Setting* setting) {
        setting->overruled_by.clear();
        if (!contradiction_in(settings).empty()) setting->overruled_by = later_origin;
        return setting->overruled_by.empty();
    };
    while (std::erase_if(waiting, fits) > 0) continue;
}

std::vector<Setting> site_settings(const Environment& environment) {
    const std::string chosen(environment.get("TILEBIND_CONFIG").value_or(""));
    if (lower(chosen) == "off") return {};
    const auto path = chosen.empty() ? installed_site_file().value_or("") : chosen;
    const auto text = read_file(path);
    const int cause = errno;
    if (!text && chosen.empty() && (cause == ENOENT || cause == ENOTDIR)) return {};
    if (!text)
        refuse("cannot read the site's defaults in {}: {}; mend that, or set TILEBIND_CONFIG to another file or to off",
               shown(path), system_message(cause));
    auto settings = parse_site_file(*text, path);
    // Jobs run in any folder, so a file's name counts from the site's file.
    for (auto& setting : settings)
        if (setting.name == "node" && !setting.value->empty() && !setting.value->starts_with('/'))
            if (auto beside = path.substr(0, path.rfind('/') + 1) + *setting.value; exists(beside))
                setting.value = std::move(beside);
    return settings;
}

bool asks_for_gpus(const Setting& setting) {
    return setting.overruled_by.empty() && (setting.name == "per" || setting.name == "gpus-per-rank");
}

bool mentions(std::string_view message, const std::string& flag) {
    for (auto at = message.find(flag); at != std::string_view::npos; at = message.find(flag, at + 1))
        if (!message.substr(at + flag.size()).starts_with('-')) return true;
    return false;
}

}  // namespace

Settings::Settings(const Environment& environment, const std::vector<Setting>& typed,
                   const std::vector<Setting>& site) {
    auto in_file = site_settings(environment);
    const auto is_fact = [](const Setting& setting) { return is_site_key(setting.name); };
    for (const auto& fact : filtered(in_file, is_fact))
        site_facts_.push_back({fact.name, fact.value.value_or(""), fact.source});
    std::erase_if(in_file, is_fact);
    add_source(in_file);
    add_source(site);
    const auto from_site = all_.size();
    if (const std::string node(environment.get("TILEBIND_NODE").value_or("")); !node.empty())
        add_source({{"node", node, "TILEBIND_NODE"}});
    add_source(parse_options(environment.get("TILEBIND_OPTIONS").value_or(""), "TILEBIND_OPTIONS"));
    add_source(transformed(typed, checked));
    request_ = request_from(all_);
    // A site's defaults serve its nodes without GPUs too.
    request_.gpus_optional =
        (request_.per || request_.gpus_per_rank) &&
        std::none_of(all_.begin() + static_cast<std::ptrdiff_t>(from_site), all_.end(), asks_for_gpus);
    try {
        validate(request_);
    } catch (const Error& error) {
        refuse("{}", with_sources(error.what()));
    }
}

void Settings::add_source(const std::vector<Setting>& later) {
    if (later.empty()) return;
    const auto earlier = all_.size();
    const bool was_sound = earlier > 0 && contradiction_in(all_).empty();
    for (const auto& setting : later) {
        for (auto& before : all_)
            if (before.overruled_by.empty() && option_of(before) == option_of(setting))
                before.overruled_by = setting.origin();
        all_.push_back(setting);
    }
    if (!was_sound || contradiction_in(all_).empty()) return;
    // Where no earlier setting is to blame, all stay: a source after this one may still complete them.
    auto yielded = all_;
    give_way(yielded, earlier, later.back().origin());
    if (contradiction_in(yielded).empty()) all_ = std::move(yielded);
}

std::optional<std::string> Settings::value_of(std::string_view name) const {
    for (const auto& setting : all_)
        if (setting.name == name && setting.overruled_by.empty()) return setting.value;
    return std::nullopt;
}

std::string Settings::with_sources(std::string message) const {
    std::vector<std::string> sources;
    for (const auto& setting : all_) {
        const auto said = fmt::format("--{} is from {}", setting.name, printable(setting.source));
        if (setting.overruled_by.empty() && !setting.source.empty() && mentions(message, "--" + setting.name) &&
            !has_text(message, said))
            sources.push_back(said);
    }
    return sources.empty() ? message : std::move(message) + fmt::format(" ({})", fmt::join(sources, ", "));
}

Request default_request(const Environment& environment) {
    const Settings settings(environment);
    auto request = settings.request();
    for (const auto& setting : settings.all()) {
        const auto* option = request_option(option_of(setting));
        if (setting.overruled_by.empty() && option != nullptr && option->get != nullptr)
            request.defaults.push_back({std::string(option->name), option->get(request), setting.source});
    }
    return request;
}

}  // namespace tilebind
