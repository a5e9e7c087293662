#include "c_api/request.hpp"

#include "base/lists.hpp"
#include "c_api/status.hpp"
#include "options/setting_syntax.hpp"

using namespace tilebind;
using namespace tilebind::c_api;

std::string c_api::node_source(const char* given, const Settings& settings) {
    return optional_text(given).empty() ? settings.node_source() : given;
}

RankOverride c_api::given_rank(int rank, int ranks) {
    const auto given = [](int number) { return number == -1 ? std::nullopt : std::optional(number); };
    return {given(rank), given(ranks)};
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
        append(typed, parsed);
    });
}

tilebind_status tilebind_request_parse_defaults(tilebind_request* request, const char* options, const char* source) {
    return perform([&] {
        auto& site = required(request, "request").site;
        const auto parsed =
            parse_options(required_text(options, "text of options"), std::string(required_text(source, "source")));
        append(site, parsed);
    });
}

void tilebind_request_free(tilebind_request* request) { delete request; }
