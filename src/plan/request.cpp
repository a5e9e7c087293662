// The request's options, in one table for the command line, C and Python, and their checks.
#include "base/text.hpp"
#include "node/max_series.hpp"
#include "tilebind/limits.hpp"
#include "tilebind/plan.hpp"

namespace tilebind {
namespace {

using Text = std::string_view;

bool switched_on(Text option, Text value) {
    const auto word = lower(trim(value));
    if (word != "true" && word != "false") refuse("{} cannot be {}; use true or false", option, shown(value));
    return word == "true";
}

CpuSet cpu_list(Text option, Text value) {
    auto cpus = CpuSet::parse(value, option);
    if (cpus.empty()) refuse("{} {} is empty; write a list such as 0,4-7", option, shown(value));
    return cpus;
}

void set_gpus_per_rank(Request& request, Text option, Text value) {
    request.gpus_per_rank = lower(trim(value)) == "all" ? all_gpus : number_in(value, 1, limits::devices, option);
}

void set_slices(Request& request, Text option, Text value) {
    request.slices = whole_number(trim(value)).value_or(0);
    if (!divides_a_tile(*request.slices)) refuse("{} cannot be {}; use 2 or 4", option, shown(value));
}

void set_nic(Request& request, Text option, Text value) {
    const auto word = lower(trim(value));
    if (word.empty()) refuse("{} is empty; use nearest, none, all or a list of names", option);
    request.nic = word != "none";
    request.nics = word == "nearest" || word == "all" ? word : std::string(trim(value));
    if (!request.nic) request.nics.reset();
}

void set_part(Request& request, Text option, Text value) {
    const auto halves = split(value, '/');
    if (halves.size() != 2)
        refuse("{} cannot be {}; write I/N, as in 0/12 for the first of twelve jobs", option, shown(value));
    const int parts = number_in(halves[1], 1, limits::ranks_per_node, fmt::format("N of {} {}", option, shown(value)));
    request.part = number_in(halves[0], 0, parts - 1, fmt::format("I of {} {}", option, shown(value)));
    request.parts = parts;
}

}  // namespace

const std::vector<RequestOption>& request_options() {
    static const std::vector<RequestOption> options{
        {"per", "tile|card|slice",
         "What one device is: a tile (default; explicit scaling), a card (implicit scaling) or a compute slice",
         [](Request& r, Text option, Text value) { r.per = choice<Per>(value, option); }},
        {"slices", "2|4", "Slices per tile with --per slice (default: the fewest that give each rank its own)",
         set_slices},
        {"gpus", "LIST", "Use only these devices, by any of their names",
         [](Request& r, Text, Text value) { r.gpus = value; }},
        {"gpus-per-rank", "K|all", "Devices for each rank, linked ones kept together", set_gpus_per_rank},
        {"cpus", "LIST", "Use only these CPUs",
         [](Request& r, Text option, Text value) { r.cpus = cpu_list(option, value); }},
        {"reserve", "LIST", "Leave the cores of these CPUs free",
         [](Request& r, Text option, Text value) { r.reserve = CpuSet::parse(value, option); }},
        {"cores-per-rank", "K", "Cores for each rank (default: as many as fit)",
         [](Request& r, Text option, Text value) { r.cores_per_rank = number_in(value, 1, limits::cpus, option); }},
        {"smt", "", "Use every hardware thread of a core",
         [](Request& r, Text option, Text value) { r.smt = switched_on(option, value); }},
        {"keep-cpus", "", "Leave the launcher's CPU binding as it is",
         [](Request& r, Text option, Text value) { r.keep_cpus = switched_on(option, value); }},
        {"order", "cpu|device", "Number the ranks by their CPUs (default) or their devices",
         [](Request& r, Text option, Text value) { r.order = choice<Order>(value, option); }},
        {"see", "own|job|all", "Show a rank its own devices (default), the job's, or all that it inherited",
         [](Request& r, Text option, Text value) { r.see = choice<See>(value, option); }},
        {"mem", "local|hbm|prefer-hbm|none",
         "Memory policy (default: set none, so that first touch gives local memory)",
         [](Request& r, Text option, Text value) { r.memory = choice<MemoryPolicy>(value, option); }},
        {"nic", "nearest|none|all|LIST",
         "Each rank's network cards: its nearest (default), none, all, or the nearest of these", set_nic},
        {"ccl-workers", "K", "Spare cores per rank for oneCCL's workers",
         [](Request& r, Text option, Text value) { r.ccl_workers = number_in(value, 0, limits::cpus, option); }},
        {"ccl-cpus", "LIST", "Take the workers' cores from these CPUs",
         [](Request& r, Text option, Text value) { r.ccl_cpus = cpu_list(option, value); }},
        {"part", "I/N", "This job is number I, from 0, of N independent jobs that share the node", set_part},
    };
    return options;
}

void validate(const Request& request) {
    const auto require = [](std::string_view what, int value, int least, int most) {
        if (value < least || value > most)
            refuse("{} cannot be {}; give a number from {} to {}", what, value, least, most);
    };
    if (request.ranks != rank_per_device)
        require("the number of ranks on a node", request.ranks, 1, limits::ranks_per_node);
    if (request.gpus_per_rank != all_gpus)
        require("--gpus-per-rank", request.gpus_per_rank.value_or(1), 1, limits::devices);
    require("--cores-per-rank", request.cores_per_rank.value_or(1), 1, limits::cpus);
    require("--ccl-workers", request.ccl_workers, 0, limits::cpus);
    require("N of --part", request.parts, 1, limits::ranks_per_node);
    require("I of --part", request.part, 0, request.parts - 1);
    if (request.slices && (request.per != Per::slice || !divides_a_tile(*request.slices)))
        refuse("--slices {} needs --per slice and a count of 2 or 4", *request.slices);
    if (request.keep_cpus && (request.cpus || !request.reserve.empty() || request.cores_per_rank || request.smt))
        refuse("--keep-cpus binds no CPU, so it cannot go with --cpus, --reserve, --cores-per-rank or --smt; drop one");
    if (request.keep_cpus && request.ccl_workers > 0 && !request.ccl_cpus)
        refuse("with --keep-cpus no core is known to be spare for --ccl-workers; name some with --ccl-cpus");
}

void set_option(Request& request, std::string_view option, std::string_view value) {
    std::vector<Text> known;
    for (const auto& entry : request_options()) {
        if (entry.name == option) return entry.set(request, fmt::format("--{}", option), value);
        known.push_back(entry.name);
    }
    refuse("{} is no request option; there are {}", shown(option), fmt::join(known, ", "));
}

}  // namespace tilebind
