#pragma once

#include <string>
#include <vector>

#include "tilebind.h"
#include "tilebind/error.hpp"
#include "tilebind/launch.hpp"
#include "tilebind/settings.hpp"

/// Kept as typed, since the defaults below them depend on the environment that they come to be used in.
struct tilebind_request {
    std::vector<tilebind::Setting> typed;
    std::vector<tilebind::Setting> site;
};

namespace tilebind::c_api {

/// Runs `work` with the request's settings. Its errors come to name the source of each default that they mention.
auto with_settings(const tilebind_request* request, const Environment& environment, auto work) {
    const auto settings =
        request != nullptr ? Settings(environment, request->typed, request->site) : Settings(environment);
    try {
        return work(settings);
    } catch (const Error& error) {
        throw Error(error.kind(), settings.with_sources(error.what()));
    }
}

/// The node that a caller named, or else the default.
std::string node_source(const char* given, const Settings& settings);
/// With -1 for what the launcher is to tell.
RankOverride given_rank(int rank, int ranks);

}  // namespace tilebind::c_api
