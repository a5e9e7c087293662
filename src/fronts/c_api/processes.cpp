// Planning for a process that is described, as a launcher or a plugin does for the tasks that it starts.
#include "apply/in_process.hpp"
#include "c_api/plans.hpp"
#include "c_api/request.hpp"
#include "c_api/status.hpp"
#include "gather/assign.hpp"
#include "tilebind/probe.hpp"

using namespace tilebind;
using namespace tilebind::c_api;

struct tilebind_node {
    Node node;
};

struct tilebind_process {
    Environment environment;
    RankOverride rank = {};
    std::optional<CpuSet> cpus = {};
    std::string program = {};
    bool is_unasked = false;
};

namespace {

void keep_to_process(const CpuSet& cpus, Node& node) {
    if (!node.allowed_cpus.intersects(cpus))
        refuse("the process has CPUs {}, and the node allows {}; give some of those", cpus.list(),
               node.allowed_cpus.list());
    node.keep_to(node.allowed_cpus & cpus);
}

}  // namespace

tilebind_status tilebind_node_load(const char* source, tilebind_node** node) {
    return produce(node, [&] { return new tilebind_node{node_for(optional_text(source), Environment::current())}; });
}

tilebind_status tilebind_process_create(const char* const* environment, tilebind_process** process) {
    return produce(process, [&] {
        return new tilebind_process{environment != nullptr ? Environment(environment) : Environment::current()};
    });
}

tilebind_status tilebind_process_set_rank(tilebind_process* process, int rank, int ranks) {
    return perform([&] { required(process, "process").rank = given_rank(rank, ranks); });
}

tilebind_status tilebind_process_set_cpus(tilebind_process* process, const char* cpus) {
    return perform([&] {
        auto parsed = CpuSet::parse(required_text(cpus, "list of CPUs"), "the process's CPUs");
        if (parsed.empty()) refuse("the process's CPUs are empty; write a list such as 0,4-7");
        required(process, "process").cpus = std::move(parsed);
    });
}

tilebind_status tilebind_process_set_program(tilebind_process* process, const char* program) {
    return perform([&] { required(process, "process").program = required_text(program, "program"); });
}

tilebind_status tilebind_process_set_unasked(tilebind_process* process, int is_unasked) {
    return perform([&] { required(process, "process").is_unasked = is_unasked != 0; });
}

tilebind_status tilebind_assign(const tilebind_node* node, const tilebind_process* process,
                                const tilebind_request* request, tilebind_plan** plan) {
    return produce(plan, [&] {
        const auto& environment = required(process, "process").environment;
        return with_settings(request, environment, [&](const Settings& settings) {
            if (process->cpus && settings.request().any_part)
                refuse(
                    "--part any holds a part for the calling process, so it cannot serve one that is described; name "
                    "the part with --part I/N");
            auto machine = node != nullptr ? node->node : load_node(settings.node_source(), environment);
            if (process->cpus) keep_to_process(*process->cpus, machine);
            const auto assignment = assign(machine, {.environment = environment,
                                                     .asked = options_of(settings),
                                                     .purpose = Purpose::hand_over,
                                                     .given = process->rank,
                                                     .described_cpus = process->cpus,
                                                     .program = {process->program},
                                                     .is_unasked = process->is_unasked});
            return new tilebind_plan{{tilebind_share(assignment)}, notes_of(assignment, settings)};
        });
    });
}

tilebind_status tilebind_share_apply(const tilebind_share* share) {
    return perform([&] { apply_binding(required(share, "share").assignment); });
}

void tilebind_node_free(tilebind_node* node) { delete node; }
void tilebind_process_free(tilebind_process* process) { delete process; }
