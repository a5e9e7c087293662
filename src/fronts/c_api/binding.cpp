// The calls that bind the calling process.
#include <cstring>

#include "apply/in_process.hpp"
#include "c_api/plans.hpp"
#include "c_api/request.hpp"
#include "c_api/status.hpp"
#include "tilebind/limits.hpp"

using namespace tilebind;
using namespace tilebind::c_api;

namespace {

tilebind_plan* bound_plan(const tilebind_request* request, auto prepare) {
    const auto environment = Environment::current();
    return with_settings(request, environment, [&](const Settings& settings) {
        const auto bound = apply_prepared(prepare(settings, environment));
        return new tilebind_plan{{tilebind_share(bound.share)}, notes_of(bound, settings)};
    });
}

/// Lines differ in length, so the ranks first agree on the longest.
Exchange exchange_by(tilebind_allgather allgather, void* context, int ranks) {
    if (allgather == nullptr) refuse("the allgather function is NULL");
    if (ranks < 1 || ranks > limits::ranks_per_node)
        refuse("the number of ranks on a node cannot be {}; give a number from 1 to {}", ranks, limits::ranks_per_node);
    const auto gather = [=](std::string own, std::size_t bytes) {
        own.resize(bytes);
        std::string all(bytes * ranks, '\0');
        if (allgather(own.data(), static_cast<int>(bytes), all.data(), context) != 0)
            fail(ErrorKind::failed, "the node's ranks could not tell each other their grants: the allgather failed");
        std::vector<std::string> lines;
        for (std::size_t at = 0; at < all.size(); at += bytes)
            lines.emplace_back(all.data() + at, strnlen(all.data() + at, bytes));
        return lines;
    };
    return [=](const std::string& line) {
        constexpr std::size_t digits = 10;
        int longest = 1;
        for (const auto& length : gather(std::to_string(line.size()), digits))
            longest = std::max(longest, whole_number(length).value_or(0));
        return gather(line, longest);
    };
}

}  // namespace

tilebind_status tilebind_bind(const char* node, const tilebind_request* request, int rank, int ranks,
                              tilebind_plan** plan) {
    return produce(plan, [&] {
        return bound_plan(request, [&](const Settings& settings, const Environment& environment) {
            return prepare_binding(options_of(settings), environment, given_rank(rank, ranks), optional_text(node));
        });
    });
}

tilebind_status tilebind_bind_near(const char* node, const tilebind_request* request, const char* device,
                                   tilebind_plan** plan) {
    return produce(plan, [&] {
        return bound_plan(request, [&](const Settings& settings, const Environment& environment) {
            return prepare_binding_near(options_of(settings), environment, required_text(device, "device"),
                                        optional_text(node));
        });
    });
}

tilebind_status tilebind_bind_among(const char* node, const tilebind_request* request, int rank, int ranks,
                                    int spans_job, tilebind_allgather allgather, void* context, tilebind_plan** plan) {
    return perform([&] {
        *plan = exchanging_once(exchange_by(allgather, context, ranks), [&](const Exchange& once) {
            required(plan, "pointer for the result");
            return bound_plan(request, [&](const Settings& settings, const Environment& environment) {
                auto prepared = prepare_binding_among(options_of(settings), environment,
                                                      {rank, ranks, spans_job != 0, once}, optional_text(node));
                // The exchange may fail, so it comes before the process changes.
                once("");
                return prepared;
            });
        });
    });
}

tilebind_status tilebind_decline(const char* reason, int ranks, tilebind_allgather allgather, void* context) {
    return perform([&] {
        if (allgather != nullptr) exchange_by(allgather, context, ranks)("");
        refuse("{}", required_text(reason, "reason"));
    });
}
