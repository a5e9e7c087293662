#include "base/text.hpp"
#include "live/vendors.hpp"
#include "node/vendors.hpp"
#include "tilebind/live.hpp"
#include "view/runtimes.hpp"
#include "view/selector.hpp"

namespace tilebind {
namespace {

struct Asked {
    std::vector<RuntimeDevice> roots;
    std::vector<std::string> missing;
    std::vector<std::string> notes;
    bool answered = false;
};

/// Asks the drivers of the backends that `known` lacks, numbering their platforms after its own.
Asked ask_drivers(const Node& node, const View& known, bool with_level_zero) {
    Asked asked;
    int platforms = known.devices.empty() ? 0 : known.devices.back().platform + 1;
    const auto ask = [&](Vendor vendor) {
        if (holds(known.devices, backend_of(vendor), &Device::backend)) return;
        const bool expected = has_card_of(node, vendor);
        try {
            for (auto& root : driver_of(vendor).roots())
                asked.roots.emplace_back(std::move(root)).platform += platforms;
            if (!asked.roots.empty()) platforms = asked.roots.back().platform + 1;
            asked.answered = true;
        } catch (const Error& error) {
            // Login nodes carry drivers that cannot start. One that fails for cards which are there is an error.
            if (error.kind() == ErrorKind::failed && expected) throw;
            asked.missing.emplace_back(error.what());
            if (expected) asked.notes.emplace_back(error.what());
        }
    };
    for (const auto& facts : vendor_facts)
        if (with_level_zero || backend_of(facts.vendor) != Backend::level_zero) ask(facts.vendor);
    return asked;
}

LiveView name_asked(const Node& node, Environment environment, const Asked& asked) {
    if (!asked.answered && !asked.missing.empty())
        fail(ErrorKind::unavailable,
             "there is no GPU runtime to ask: {}. Install one or load its module; `tilebind ls` predicts without any",
             fmt::join(asked.missing, "; "));
    environment.unset(variable::selector);
    auto live = name_devices(node, environment, asked.roots);
    append(live.view.notes, asked.notes);
    return live;
}

}  // namespace

LiveView driver_view(const Node& node, const Environment& environment) {
    return name_asked(node, environment, ask_drivers(node, {}, true));
}

LiveView live_view(const Node& node, const Environment& environment) {
    LiveView live{node, {}};
    std::optional<std::string> without_sycl;
    try {
        live = sycl_view(node, environment);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::unavailable) throw;
        without_sycl = error.what();
    }
    auto asked = ask_drivers(node, live.view, without_sycl.has_value());
    if (without_sycl) asked.missing.insert(asked.missing.begin(), *without_sycl);
    asked.answered = asked.answered || !without_sycl;

    auto direct = name_asked(live.node, environment, asked);
    if (!direct.view.devices.empty() && environment.has(variable::selector)) {
        apply_selector(environment, direct.view);
        direct.view.notes.push_back(
            fmt::format("the drivers were asked without SYCL, so the effect of {} is predicted", variable::selector));
    }
    if (without_sycl) {
        live = std::move(direct);
    } else {
        live.node = std::move(direct.node);
        append(live.view.devices, direct.view.devices);
        append(live.view.notes, direct.view.notes);
    }
    for (int position = 0; position < count_of(live.view.devices); ++position)
        live.view.devices[position].position = position;
    return live;
}

}  // namespace tilebind
