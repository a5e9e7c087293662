// The request's options, in one table for the command line, C and Python.
#include "base/text.hpp"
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
    if (request.slices != 2 && request.slices != 4) refuse("{} cannot be {}; use 2 or 4", option, shown(value));
}

void set_nic(Request& request, Text option, Text value) {
    const auto word = lower(trim(value));
    if (word != "nearest" && word != "none") refuse("{} cannot be {}; use nearest or none", option, shown(value));
    request.nic = word == "nearest";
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
        {"nic", "nearest|none", "Whether to give each rank its nearest network card (default: nearest)", set_nic},
        {"ccl-workers", "K", "Spare cores per rank for oneCCL's workers",
         [](Request& r, Text option, Text value) { r.ccl_workers = number_in(value, 0, limits::cpus, option); }},
        {"ccl-cpus", "LIST", "Take the workers' cores from these CPUs",
         [](Request& r, Text option, Text value) { r.ccl_cpus = cpu_list(option, value); }},
        {"part", "I/N", "This job is number I, from 0, of N independent jobs that share the node", set_part},
    };
    return options;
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
