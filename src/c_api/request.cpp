#include "c_api/request.hpp"

#include "c_api/status.hpp"
#include "site/setting_syntax.hpp"

using namespace tilebind;
using namespace tilebind::c_api;

Settings c_api::settings_of(const tilebind_request* request, const Environment& environment) {
    return request != nullptr ? Settings(environment, request->typed) : Settings(environment);
}

std::string c_api::node_source(const char* given, const Environment& environment, const tilebind_request* request) {
    return optional_text(given).empty() ? settings_of(request, environment).node_source() : given;
}

tilebind_status tilebind_request_create(tilebind_request** request) {
    return produce(request, [] { return new tilebind_request; });
}

tilebind_status tilebind_request_set(tilebind_request* request, const char* option, const char* value) {
    return perform([&] {
        auto& typed = required(request, "request").typed;
        typed.push_back(
            checked({std::string(required_text(option, "option")), std::string(required_text(value, "value"))}));
    });
}

tilebind_status tilebind_request_parse(tilebind_request* request, const char* options) {
    return perform([&] {
        auto& typed = required(request, "request").typed;
        const auto parsed = parse_options(required_text(options, "text of options"));
        typed.insert(typed.end(), parsed.begin(), parsed.end());
    });
}

void tilebind_request_free(tilebind_request* request) { delete request; }
