#include "c_api/request.hpp"
#include "c_api/status.hpp"
#include "node/device_names.hpp"
#include "tilebind/launch.hpp"
#include "tilebind/probe.hpp"

using namespace tilebind;
using namespace tilebind::c_api;

struct tilebind_share {
    explicit tilebind_share(const Share& share)
        : rank(share.rank),
          devices(joined_names(share.devices)),
          cpus(share.cpus.list()),
          memory(share.memory.list()),
          nic(share.nic) {
        for (const auto& [name, value] : share.env) variables.push_back(fmt::format("{}={}", name, value));
    }

    int rank;
    std::string devices;
    std::string cpus;
    std::string memory;
    std::string nic;
    std::vector<std::string> variables;
};

struct tilebind_plan {
    std::vector<tilebind_share> shares;
    std::vector<std::string> notes;
};

tilebind_status tilebind_plan_create(const char* node, const tilebind_request* request, int ranks,
                                     tilebind_plan** plan) {
    return produce(plan, [&] {
        const auto environment = Environment::current();
        auto wanted = settings_of(request, environment).request();
        wanted.ranks = ranks;
        const auto source = node_source(node, environment, request);
        const auto made =
            tilebind::plan(within_this_job(load_node(source, environment), environment), environment, wanted);
        return new tilebind_plan{std::vector<tilebind_share>(made.ranks.begin(), made.ranks.end()), made.notes};
    });
}

tilebind_status tilebind_bind(const char* node, const tilebind_request* request, int rank, int ranks,
                              tilebind_plan** plan) {
    return produce(plan, [&] {
        const auto given = [](int number) { return number == -1 ? std::nullopt : std::optional(number); };
        const auto environment = Environment::current();
        const auto settings = settings_of(request, environment);
        auto bound =
            tilebind::bind(settings.request(), {given(rank), given(ranks)}, node_source(node, environment, request));
        if (settings.quiet()) bound.notes.clear();
        return new tilebind_plan{{tilebind_share(bound.share)}, bound.notes};
    });
}

int tilebind_plan_size(const tilebind_plan* plan) { return plan != nullptr ? count_of(plan->shares) : -1; }
const tilebind_share* tilebind_plan_share(const tilebind_plan* plan, int index) {
    return plan != nullptr ? item_at(plan->shares, index) : nullptr;
}
const char* tilebind_plan_note(const tilebind_plan* plan, int index) {
    return plan != nullptr ? text_at(plan->notes, index) : nullptr;
}

int tilebind_share_rank(const tilebind_share* share) { return share != nullptr ? share->rank : -1; }
const char* tilebind_share_devices(const tilebind_share* share) {
    return share != nullptr ? share->devices.c_str() : nullptr;
}
const char* tilebind_share_cpus(const tilebind_share* share) {
    return share != nullptr ? share->cpus.c_str() : nullptr;
}
const char* tilebind_share_memory(const tilebind_share* share) {
    return share != nullptr ? share->memory.c_str() : nullptr;
}
const char* tilebind_share_nic(const tilebind_share* share) { return share != nullptr ? share->nic.c_str() : nullptr; }
const char* tilebind_share_variable(const tilebind_share* share, int index) {
    return share != nullptr ? text_at(share->variables, index) : nullptr;
}

void tilebind_plan_free(tilebind_plan* plan) { delete plan; }
