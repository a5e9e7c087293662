// The request's options, in one table for the command line, C and Python, and their checks.
#include "options/request.hpp"

#include "base/text.hpp"
#include "node/max_series.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

using Text = std::string_view;

/// A program's static objects may ask for options before this file's are made.
const Request& no_options() {
    static const Request request;
    return request;
}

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
    const bool any = !halves.empty() && lower(trim(halves[0])) == "any";
    if (halves.size() > 2 || (halves.size() < 2 && !any))
        refuse("{} cannot be {}; write I/N, as in 0/12 for the first of twelve jobs, or any, or any/N", option,
               shown(value));
    const int parts = halves.size() == 1 ? part_per_device
                                         : number_in(halves[1], 1, limits::ranks_per_node,
                                                     fmt::format("N of {} {}", option, shown(value)));
    request.part = any ? 0 : number_in(halves[0], 0, parts - 1, fmt::format("I of {} {}", option, shown(value)));
    request.parts = any ? 1 : parts;
    request.any_part = any ? std::optional(parts) : std::nullopt;
}

std::string part_text(const Request& request) {
    if (request.any_part) return request.any_part == part_per_device ? "any" : fmt::format("any/{}", *request.any_part);
    return request.parts > 1 ? fmt::format("{}/{}", request.part, request.parts) : "";
}

void set_gpus(Request& request, Text /*option*/, Text value) { request.gpus = value; }

void set_reserve(Request& request, Text option, Text value) { request.reserve = CpuSet::parse(value, option); }

std::string nic_text(const Request& request) { return request.nic ? request.nics.value_or("") : "none"; }

void set_cpu_only(Request& request, Text option, Text value) {
    request.cpu_only = lower(trim(value)) == "none" ? Bitmap{} : cpu_list(option, value);
}

void set_num_threads(Request& request, Text option, Text value) {
    const auto word = lower(trim(value));
    request.num_threads = word == "share"  ? share_threads
                          : word == "keep" ? keep_threads
                                           : whole_number(word).value_or(0);
    if (request.num_threads == 0 || request.num_threads > limits::cpus)
        refuse("{} cannot be {}; give a number from 1 to {}, share or keep", option, shown(value), limits::cpus);
}

std::string num_threads_text(const Request& request) {
    const int count = request.num_threads.value_or(0);
    return count == share_threads ? "share" : count == keep_threads ? "keep" : count > 0 ? std::to_string(count) : "";
}

constexpr double longest_wait = 3600;

void set_wait(Request& request, Text option, Text value) {
    const double seconds = seconds_in(value).value_or(-1);
    if (seconds < 0 || seconds > longest_wait)
        refuse("{} cannot be {}; give seconds from 0 to {}, as in 10 or 0.5", option, shown(value), longest_wait);
    request.wait = seconds;
}

template <auto member>
void set_switch(Request& request, Text option, Text value) {
    request.*member = switched_on(option, value);
}

template <class Enum>
void read_choice(Enum& chosen, Text option, Text value) {
    chosen = choice<Enum>(value, option);
}

template <class Enum>
void read_choice(std::optional<Enum>& chosen, Text option, Text value) {
    chosen = choice<Enum>(value, option);
}

template <auto member>
void set_choice(Request& request, Text option, Text value) {
    read_choice(request.*member, option, value);
}

void set_threads(Request& request, Text option, Text value) {
    if (!value.empty() && value.find_first_not_of("0123456789") == Text::npos)
        refuse("{} says how threads are pinned (close, spread or none); for a count, use --num-threads {}", option,
               value);
    read_choice(request.threads, option, value);
}

std::string text_of(bool /*on*/) { return "true"; }
std::string text_of(int number) { return number == all_gpus ? "all" : std::to_string(number); }
std::string text_of(const std::string& text) { return text; }
std::string text_of(const Bitmap& set) { return set.list(); }
template <class Enum>
requires std::is_enum_v<Enum> std::string text_of(Enum value) { return std::string(name_of(value)); }
template <class Value>
std::string text_of(const std::optional<Value>& value) {
    return value ? text_of(*value) : "";
}

template <auto member>
std::string value_text(const Request& request) {
    return request.*member == no_options().*member ? "" : text_of(request.*member);
}

template <auto... members>
void reset_members(Request& request) {
    ((request.*members = no_options().*members), ...);
}

using Setter = decltype(RequestOption::set);

/// An option that is one member of the request.
template <auto member>
RequestOption member_option(Text name, Text argument, Text help, Setter set, unsigned effects) {
    return {name, argument, help, set, value_text<member>, reset_members<member>, effects};
}

template <auto member>
RequestOption switch_option(Text name, Text help, unsigned effects) {
    return member_option<member>(name, "", help, set_switch<member>, effects);
}

template <auto member>
RequestOption choice_option(Text name, Text argument, Text help, unsigned effects) {
    return member_option<member>(name, argument, help, set_choice<member>, effects);
}

template <auto member>
RequestOption cpus_option(Text name, Text help, unsigned effects) {
    const Setter set = [](Request& request, Text option, Text value) { request.*member = cpu_list(option, value); };
    return member_option<member>(name, "LIST", help, set, effects);
}

template <auto member, int least = 1>
RequestOption cores_option(Text name, Text help, unsigned effects) {
    const Setter set = [](Request& request, Text option, Text value) {
        request.*member = number_in(value, least, limits::cpus, option);
    };
    return member_option<member>(name, "K", help, set, effects);
}

void require_no_contradiction(const Request& request) {
    if (request.slices && (request.per != Per::slice || !divides_a_tile(*request.slices)))
        refuse("--slices {} needs --per slice and a count of 2 or 4", *request.slices);
    if (request.keep_cpus && (request.cpus || !request.reserve.empty() || request.cores_per_rank || request.smt))
        refuse("--keep-cpus binds no CPU, so it cannot go with --cpus, --reserve, --cores-per-rank or --smt; drop one");
    if (request.keep_cpus && request.ccl_workers > 0 && !request.ccl_cpus)
        refuse("with --keep-cpus no core is known to be spare for --ccl-workers; name some with --ccl-cpus");
    if (request.keep_cpus && (request.threads != Threads::none || request.cpu_only_cores))
        refuse("--keep-cpus binds no CPU, so it cannot go with --threads or --cpu-only-cores; drop one");
    if (request.share_cores && (request.keep_cpus || request.cores_per_rank || request.threads != Threads::none))
        refuse(
            "--share-cores lets ranks run on each other's cores, so it cannot go with --keep-cpus, --cores-per-rank or "
            "--threads; drop one");
    if (request.fill && (request.cores_per_rank || request.gpus_per_rank))
        refuse("--fill hands out every core and GPU, so it cannot go with {}; drop one",
               request.cores_per_rank ? "--cores-per-rank" : "--gpus-per-rank");
    if (request.cpu_only_cores && request.cpu_only.empty())
        refuse("--cpu-only-cores {} needs --cpu-only LIST, the local ranks that get no GPU", *request.cpu_only_cores);
    if (request.see == See::by_rank && (request.gpus_per_rank.value_or(1) != 1 || request.per == Per::slice))
        refuse("--see by-rank gives each rank one device with its number, so it cannot go with {}; use --see job",
               request.per == Per::slice ? "--per slice" : "--gpus-per-rank");
    if (request.keep_cpus && request.num_threads == share_threads)
        refuse("--keep-cpus makes no share of CPUs for --num-threads share to count; give a number");
    if (request.gpu_choice && !request.keep_gpus)
        refuse("--gpu-choice tells how a program picks its own GPU, so it needs --keep-gpus; add that");
    for (const auto* name : {"per", "gpus", "gpus-per-rank", "see", "masks", "cpu-only", "part"})
        if (request.keep_gpus && !request_option(name)->get(request).empty())
            refuse("--keep-gpus leaves the GPUs to the program, so it cannot go with --{}; drop one", name);
    if (request.mps && request.masks == Masks::numbers)
        refuse("under --mps a number would count inside the daemon's GPUs; drop --masks numbers");
    if (request.mps && request.any_part)
        refuse("--mps serves the ranks of one launch, and --part any is for tasks that start apart; drop one");
    if (request.any_part && request.parts > 1) refuse("--part is either I/N or any; drop one");
    if (request.any_part && request.grant == GrantScope::rank)
        refuse("--part any divides the job's devices, and --grant rank says that they are one rank's; drop one");
}

}  // namespace

const std::vector<RequestOption>& request_options() {
    using namespace affects;
    static const std::vector<RequestOption> options{
        choice_option<&Request::per>(
            "per", "tile|card|slice",
            "What one device is: a tile (default; explicit scaling), a card (implicit scaling) or a compute slice",
            devices | widens),
        member_option<&Request::slices>(
            "slices", "2|4", "Slices per tile with --per slice (default: the fewest that give each rank its own)",
            set_slices, devices | widens),
        member_option<&Request::gpus>("gpus", "LIST", "Use only these devices, by any of their names", set_gpus,
                                      devices | narrows),
        member_option<&Request::gpus_per_rank>("gpus-per-rank", "K|all",
                                               "Devices for each rank, linked ones kept together", set_gpus_per_rank,
                                               devices | narrows),
        cpus_option<&Request::cpus>("cpus", "Use only these CPUs", cores | narrows),
        member_option<&Request::reserve>("reserve", "LIST", "Leave the cores of these CPUs free", set_reserve, cores),
        cores_option<&Request::cores_per_rank>("cores-per-rank", "Cores for each rank (default: as many as fit)",
                                               cores | narrows),
        switch_option<&Request::fill>("fill", "Hand out every GPU and core, where there are fewer ranks than GPUs",
                                      devices | cores | widens),
        switch_option<&Request::smt>("smt", "Use every hardware thread of a core", threads | widens),
        switch_option<&Request::share_cores>(
            "share-cores",
            "Let ranks whose GPUs have the same local cores all run on those (default: only under torchrun)",
            cores | widens),
        switch_option<&Request::keep_cpus>("keep-cpus", "Leave the launcher's CPU binding as it is", cores),
        member_option<&Request::threads>("threads", "close|spread|none",
                                         "Pin OpenMP's threads inside the share (default: none)", set_threads,
                                         threads | pinning),
        {"num-threads", "N|share|keep",
         "Give every thread pool N threads, or one for each of the rank's CPUs, or leave them all alone",
         set_num_threads, num_threads_text, reset_members<&Request::num_threads>, threads},
        switch_option<&Request::keep_gpus>(
            "keep-gpus", "For a program that picks its own GPU: hide none, and move the rank next to the one it uses",
            devices | affects::view | widens),
        choice_option<&Request::gpu_choice>(
            "gpu-choice", "by-rank|reversed|blocks",
            "With --keep-gpus: how the program picks (default: by-rank, where local rank r takes GPU r)",
            devices | widens),
        switch_option<&Request::mps>(
            "mps",
            "Let ranks that share an NVIDIA GPU run on it at the same time, through a daemon that ends with them",
            affects::view | widens),
        choice_option<&Request::order>(
            "order", "cpu|device|round-robin",
            "Number the ranks by their CPUs (default), by their devices, or with neighbours on different devices",
            devices | cores | widens),
        choice_option<&Request::see>(
            "see", "own|job|all|by-rank",
            "Which GPUs a rank sees (default: its own). A program that selects device LOCAL_RANK needs by-rank",
            affects::view | widens),
        choice_option<&Request::masks>("masks", "auto|numbers|uuids",
                                       "Name devices by number unless one is in doubt (default), always by number, or "
                                       "by UUID wherever that is known",
                                       affects::view),
        member_option<&Request::cpu_only>("cpu-only", "LIST", "The local ranks that get no GPU", set_cpu_only,
                                          devices | cores),
        cores_option<&Request::cpu_only_cores>("cpu-only-cores", "Cores for each rank of --cpu-only (default: 1)",
                                               cores | widens),
        choice_option<&Request::memory>(
            "mem", "local|prefer-local|hbm|prefer-hbm|interleave|none",
            "Set a memory policy. Without one, a page lies near the thread that first writes it", memory),
        switch_option<&Request::keep_heap>(
            "keep-heap",
            "Let glibc keep freed memory for the next allocation, which can cost half as much memory again", memory),
        {"nic", "nearest|none|all|LIST",
         "Each rank's network cards: its nearest (default), none, all, or the nearest of these", set_nic, nic_text,
         reset_members<&Request::nic, &Request::nics>, network},
        cores_option<&Request::ccl_workers, 0>("ccl-workers", "Spare cores per rank for oneCCL's workers",
                                               cores | narrows | pinning),
        cpus_option<&Request::ccl_cpus>("ccl-cpus", "Take the workers' cores from these CPUs",
                                        cores | narrows | pinning),
        {"part", "I/N|any|any/N",
         "This job is number I, from 0, of N independent jobs that share the node; any takes a free part, or waits for "
         "one",
         set_part, part_text, reset_members<&Request::part, &Request::parts, &Request::any_part>,
         devices | cores | narrows},
        {"grant", "job|rank|auto",
         "job: all ranks start with the same GPUs and CPUs, so divide them. rank: each starts with its own, so keep "
         "them. auto (default): the ranks compare",
         set_choice<&Request::grant>},
        {"wait", "SECONDS", "How long ranks that compare their grants wait for the next one (default: 3)", set_wait},
        {"strict", "", "Fail rather than assume what the other ranks were given", set_switch<&Request::strict>},
        {"off", "", "Change nothing, to see what a job does without tilebind", set_switch<&Request::off>},
        {"verbose", "", "Print each rank's share on standard error as it starts", set_switch<&Request::verbose>},
    };
    return options;
}

bool asks_for_a_change(const RequestOption& option, const Request& request) {
    if (option.get == nullptr || is_among(option.name, {"keep-cpus", "keep-gpus"})) return false;
    return !is_among(option.get(request), {"", "keep", "none"});
}

std::vector<std::string> option_words(const Request& request) {
    std::vector<std::string> words;
    for (const auto& option : request_options())
        if (const auto value = option.get != nullptr ? option.get(request) : ""; !value.empty())
            words.push_back(fmt::format("{}={}", option.name, printable(substituted(value, " ", ','))));
    return words;
}

Request request_of(const std::vector<std::string>& words) {
    Request request;
    for (const std::string_view word : words) try {
            set_option(request, word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
        } catch (const Error&) {
            continue;  // A later release may have written it.
        }
    return request;
}

const RequestOption* request_option(std::string_view name) {
    return first_where(request_options(), [&](const RequestOption& option) { return option.name == name; });
}

bool has_option(const Request& request, unsigned effects) {
    return std::ranges::any_of(request_options(), [&](const RequestOption& option) {
        return (option.effects & effects) == effects && !option.get(request).empty();
    });
}

Request without_options(Request request, const OptionTest& is_dropped) {
    for (const auto& option : request_options())
        if (option.reset != nullptr && is_dropped(option)) option.reset(request);
    return request;
}

bool is_consistent(const Request& request) try {
    validate(request);
    return true;
} catch (const Error&) {
    return false;
}

bool set_if_consistent(Request& request, std::string_view option, std::string_view value) try {
    auto changed = request;
    set_option(changed, option, value);
    validate(changed);
    request = std::move(changed);
    return true;
} catch (const Error&) {
    return false;
}

int workers_per_rank(const Request& request) { return std::max(request.ccl_workers, request.ccl_cpus ? 1 : 0); }

bool asks_for_thread_count(const Request& request) {
    return request.num_threads.value_or(keep_threads) != keep_threads;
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
    if (const int count = request.num_threads.value_or(1); !holds(std::array{share_threads, keep_threads}, count))
        require("--num-threads", count, 1, limits::cpus);
    require("N of --part", request.parts, 1, limits::ranks_per_node);
    require("I of --part", request.part, 0, request.parts - 1);
    require("--cpu-only-cores", request.cpu_only_cores.value_or(1), 1, limits::cpus);
    if (request.any_part != part_per_device)
        require("N of --part", request.any_part.value_or(1), 1, limits::ranks_per_node);
    if (const bool in_range = request.wait >= 0 && request.wait <= longest_wait; !in_range)
        refuse("--wait cannot be {}; give seconds from 0 to {}", request.wait, longest_wait);
    require_no_contradiction(request);
}

void set_option(Request& request, std::string_view option, std::string_view value) {
    if (const auto* entry = request_option(option)) return entry->set(request, fmt::format("--{}", option), value);
    const auto known = transformed(request_options(), &RequestOption::name);
    refuse("{} is no request option; there are {}", shown(option), fmt::join(known, ", "));
}

}  // namespace tilebind
