// What all launchers' rules share: how many ranks a node gets, and the node's parts.
#include "simulators/layout.hpp"

#include <map>

#include "base/text.hpp"
#include "node/locality.hpp"
#include "simulators/binding_lists.hpp"
#include "simulators/dialects.hpp"
#include "tilebind/limits.hpp"
#include "view/runtimes.hpp"
#include "view/vendors.hpp"

namespace tilebind {
namespace {

int divided_up(long long count, long long among) { return static_cast<int>((count + among - 1) / among); }

std::optional<int> ranks_of_job(const LaunchLine& line) {
    if (line.parts.size() == 1) return line.count(Meaning::ranks);
    long long total = 0;
    for (const auto& part : line.parts) total += ranks_of_part(part);
    return static_cast<int>(std::min<long long>(total, limits::ranks_per_job));
}

std::optional<int> ranks_per_node(const Node& node, const Environment& environment, const LaunchLine& line) {
    if (const auto typed = line.count(Meaning::per_node)) return typed;
    if (const auto each = line.count(Meaning::per_socket)) return *each * count_of(domains(node, Level::socket));
    if (const auto each = line.count(Meaning::per_gpu); each && !line.has(Meaning::ranks)) {
        const int in_job = line.count(Meaning::gpus).value_or(0) / line.count(Meaning::nodes).value_or(1);
        const int all = count_of(numbered_gpus(node, environment));
        return *each * line.count(Meaning::gpus_per_node).value_or(in_job > 0 ? std::min(in_job, all) : all);
    }
    if (line.dialect->ranks_per_node != nullptr)
        if (const auto implied = line.dialect->ranks_per_node(node, line)) return implied;
    const auto hosts = line.has(Meaning::hosts) ? line.text(Meaning::hosts).value_or("") : "";
    const auto first = hosts.substr(0, hosts.find(','));
    return holds(first, ':') ? whole_number(first.substr(first.rfind(':') + 1)) : std::nullopt;
}

/// How many of a job's ranks a scheduler can put on one node.
int ranks_that_fit(const Node& node, const Environment& environment, const LaunchLine& line, int ranks) {
    const auto unit = line.dialect->allocates;
    if (!unit || line.has(Meaning::oversubscribe)) return ranks;
    int fit = node.lacks_cpus ? ranks : count_of(domains(node, *unit)) / line.count(Meaning::cpus_per_rank).value_or(1);
    if (const int gpus = line.count(Meaning::gpus_per_rank).value_or(0); gpus > 0)
        fit = std::min(fit, count_of(numbered_gpus(node, environment)) / gpus);
    return fit > 0 ? std::min(fit, ranks) : ranks;
}

int longest_list(const Node& node, const LaunchLine& line) {
    std::vector<std::string> ignored;
    const auto cpus = bare_binding(line.text(Meaning::cpu_bind).value_or(""));
    const auto gpus = bare_binding(line.text(Meaning::gpu_bind).value_or(""));
    const auto is_listed = [](const std::string& text) {
        return holds(text, ':') && !text.starts_with("single") && !text.starts_with("per_task") &&
               !text.starts_with("map:") && !has_text(text, "ldom");
    };
    return std::max(is_listed(cpus) ? count_of(typed_sets(cpus, "cpu", node.cpus())) : 0,
                    is_listed(gpus) ? count_of(typed_gpus(gpus, ignored)) : 0);
}

bool has_list_for(const Node& node, const LaunchLine& line, int ranks) {
    return !node.lacks_cpus && longest_list(node, line) == ranks;
}

void count_given_per_node(const LaunchLine& line, int per_node, LineLayout& layout) {
    layout.job_ranks = line.parts.size() > 1 ? ranks_of_job(line) : line.written_count(Meaning::ranks);
    const auto nodes = line.written_count(Meaning::nodes);
    layout.ranks = std::min(per_node, layout.job_ranks.value_or(per_node));
    if (!layout.job_ranks) {
        layout.nodes = nodes.value_or(1);
        if (const auto* hidden = line.find(Meaning::ranks))
            layout.assume(fmt::format("{} is not expanded; each node is taken to get its {}",
                                      printable(hidden->value.unexpanded), counted(per_node, "rank")));
        return;
    }
    const int needed = divided_up(*layout.job_ranks, per_node);
    if (nodes.value_or(needed) < needed && line.dialect->spreads_evenly)
        refuse("{} ranks do not fit on {} with {} each; change one of the counts", *layout.job_ranks,
               counted(nodes.value_or(0), "node"), per_node);
    layout.nodes = line.dialect->spreads_evenly ? nodes.value_or(needed) : needed;
    if (line.dialect->spreads_evenly) layout.ranks = divided_up(*layout.job_ranks, layout.nodes);
}

void count_ranks(const Node& node, const Environment& environment, const LaunchLine& line, LineLayout& layout) {
    if (const auto per_node = ranks_per_node(node, environment, line))
        return count_given_per_node(line, *per_node, layout);
    layout.job_ranks = ranks_of_job(line);
    auto nodes = line.count(Meaning::nodes);
    if (const auto hosts = line.text(Meaning::hosts)) nodes = std::max(1, count_of(split_nonempty(*hosts, ',')));
    if (!layout.job_ranks) {
        const bool one_each = !line.is_typed && line.dialect->allocates;
        const int listed = longest_list(node, line);
        layout.ranks = one_each && nodes ? 1 : listed;
        if (!line.is_typed && listed > 0 && layout.ranks == listed)
            layout.note(fmt::format("the line gives no count, so a node is taken to get the {} that its list has",
                                    counted(listed, "rank")));
        layout.nodes = nodes.value_or(1);
        if (layout.ranks == 0)
            throw UnknownValue(
                fmt::format("nothing says how many ranks the node has; add -n or --ppn with a number from 1 to {}",
                            limits::ranks_per_node));
        return;
    }
    const int fit = nodes ? 1 : ranks_that_fit(node, environment, line, *layout.job_ranks);
    layout.nodes = std::min(*layout.job_ranks, nodes.value_or(divided_up(*layout.job_ranks, fit)));
    layout.ranks = nodes || line.dialect->spreads_evenly ? divided_up(*layout.job_ranks, layout.nodes) : fit;
    layout.guesses_nodes = !nodes && !line.is_typed && layout.ranks > 1;
    // A list with an entry for each rank confirms the guess.
    if (layout.guesses_nodes && !has_list_for(node, line, layout.ranks))
        layout.notes.push_back(
            fmt::format("the line does not say how many nodes the job has, so each is taken to get "
                        "{}; otherwise give the audit --ppn N",
                        counted(layout.ranks, "rank")));
}

/// Names them all at once.
void require_written_out(const LaunchLine& line) {
    std::vector<std::string> needed;
    const bool needs_totals =
        !line.has(Meaning::per_node) && !line.has(Meaning::per_socket) && !line.has(Meaning::map_by);
    for (const auto* flag : line.flags()) {
        const bool is_needed =
            flag->meaning >= (needs_totals ? Meaning::ranks : Meaning::per_node) && flag->meaning <= Meaning::mem_bind;
        if (is_needed && !flag->value.unexpanded.empty() && line.find(flag->meaning) == flag)
            needed.push_back(printable(fmt::format("{} (in {})", flag->value.unexpanded, flag->name)));
    }
    if (needed.size() > 1)
        throw UnknownValue(
            fmt::format("the verdict needs the values of {}, which the text does not tell; write them in their places",
                        fmt::join(needed, ", ")));
}

/// The rest of the line is still judged, unless the flag's name suggests that it binds.
void leave_unknown_flag(const std::string& name, LineLayout& layout) {
    layout.leave_open(
        fmt::format("what {} does", name),
        fmt::format("{} is no flag that tilebind knows; if it does not bind, audit the job without it", name));
    const Names signs{"affin", "bind", "core", "cpu", "gpu", "map", "numa", "pin", "rank", "socket", "task", "thread"};
    if (std::ranges::none_of(signs, [&](std::string_view sign) { return has_text(lower(name), sign); })) return;
    layout.cpus.clear();
    layout.gpus_known = false;
}

void leave_unpredicted(const LaunchLine& line, LineLayout& layout) {
    for (const auto* flag : line.flags()) {
        const bool cpus = flag->meaning == Meaning::other_cpus || flag->meaning == Meaning::other_launch;
        const bool gpus = flag->meaning == Meaning::other_gpus || flag->meaning == Meaning::other_launch;
        if (cpus) layout.cpus.clear();
        if (gpus) layout.gpus_known = false;
        // The note on a value that is not known has been made already.
        if ((cpus || gpus) && flag->value.unexpanded.empty())
            layout.note_unpredicted(fmt::format("what {} does", flag->name));
        if (flag->meaning == Meaning::unknown) leave_unknown_flag(printable(flag->name), layout);
    }
}

/// Only the GPUs can be told on a node whose CPUs are not all known.
void place_without_cpus(const Node& node, const Environment& environment, LaunchLine line, LineLayout& layout) {
    line.overrides.push_back({Meaning::cpu_bind, "--cpu-bind", {"none", ""}, ""});
    line.overrides.push_back({Meaning::bind_to, "--bind-to", {"none", ""}, ""});
    line.overrides.push_back({Meaning::cpus_per_rank, "-c", {"1", ""}, ""});
    line.dialect->place(node, environment, line, layout);
    layout.cpus.clear();
}

}  // namespace

void LineLayout::sign_all(const std::string& name, const std::string& value) {
    for (auto& own : signs) own.emplace_back(name, value);
}

void LineLayout::note(const std::string& text) { add_once(notes, text); }

void LineLayout::assume(std::string text, bool is_gpu_choice) {
    add_once(assumptions, Assumption{std::move(text), is_gpu_choice});
}

void LineLayout::note_unpredicted(std::string_view form) {
    note(fmt::format("{} is not predicted; `tilebind report` shows it in a real launch", printable(form)));
}

void LineLayout::leave_open(const std::string& what, const std::string& why) {
    add_once(not_judged, what);
    note(why);
}

void inherit_settings(const Environment& environment, LaunchLine& line) {
    // A script with directives is a job of its own.
    if (!line.dialect->reads_directives || line.has_directives()) return;
    std::vector<Flag> inherited;
    for (const auto& row : line.dialect->syntax->settings)
        for (const auto name : row.names) {
            const auto is_set_anew = [&](const Word& word) { return word.text.substr(0, word.text.find('=')) == name; };
            if (const std::string value(environment.get(name).value_or(""));
                !value.empty() && std::ranges::none_of(line.exported, is_set_anew))
                inherited.push_back({row.meaning, std::string(name), {value, ""}, ""});
        }
    line.defaults.insert(line.defaults.begin(), inherited.begin(), inherited.end());
}

void lay_out(const Node& node, const Environment& environment, const LaunchLine& line, LineLayout& layout) {
    if (node.allowed_cpus.empty()) refuse("every CPU of the node is reserved; reserve fewer");
    require_written_out(line);
    count_ranks(node, environment, line, layout);
    if (layout.ranks < 1 || layout.ranks > limits::ranks_per_node)
        refuse("the node would get {} ranks, outside the limit of 1 to {}; add --ppn with the number on one node",
               layout.ranks, limits::ranks_per_node);
    if (layout.job_ranks && *layout.job_ranks != 1LL * layout.ranks * layout.nodes)
        layout.assume(fmt::format("the verdict is on the first node, with {}; some nodes get fewer",
                                  counted(layout.ranks, "rank")));
    layout.signs.resize(layout.ranks);
    if (node.lacks_cpus)
        place_without_cpus(node, environment, line, layout);
    else
        line.dialect->place(node, environment, line, layout);
    leave_unpredicted(line, layout);
}

std::optional<Level> level_named(std::string_view word) {
    constexpr std::array names{"hwthread thread threads", "core cores l1cache l2cache", "l3cache", "numa ldoms",
                               "socket sockets package",  "machine node board"};
    for (std::size_t level = 0; level < names.size(); ++level)
        if (holds(split(names.at(level), ' '), word)) return static_cast<Level>(level);
    return std::nullopt;
}

std::vector<CpuSet> domains(const Node& node, Level level) {
    const auto numa_of = [&](const Core& core) {
        const auto* home = home_memory(node, core.cpus);
        return home != nullptr ? home->id : -1;
    };
    std::vector<CpuSet> sets;
    std::map<int, std::size_t> place;
    for (const auto& core : node.cores)
        for (const int cpu : (core.cpus & node.allowed_cpus).members()) {
            const std::array keys{
                cpu, core.cpus.first(), core.cache, level == Level::numa ? numa_of(core) : 0, core.socket, 0};
            const auto [known, fresh] = place.try_emplace(keys.at(static_cast<std::size_t>(level)), sets.size());
            if (fresh) sets.emplace_back();
            sets[known->second].insert(cpu);
        }
    return sets;
}

CpuSet run_of(const std::vector<CpuSet>& domains, int first, int count) {
    CpuSet cpus;
    for (int step = 0; step < std::min(count, count_of(domains)); ++step)
        cpus |= domains[(first + step) % domains.size()];
    return cpus;
}

CpuSet widened(const std::vector<CpuSet>& domains, const CpuSet& cpus) {
    return union_of(filtered(domains, [&](const CpuSet& domain) { return domain.intersects(cpus); }));
}

std::vector<DeviceId> numbered_gpus(const Node& node, const Environment& environment) {
    const auto leaves = node.working_leaves();
    Environment unmasked{{variable::cuda_order, "PCI_BUS_ID"}};
    for (const char* name : {variable::hierarchy, variable::ze_pci_order})
        if (const auto value = environment.get(name)) unmasked.set(name, std::string(*value));
    std::vector<DeviceId> devices;
    for (const auto& root : view(node, unmasked).devices)
        if (root.id && !leaves.empty() && node.card(*root.id).vendor == node.card(leaves[0]).vendor)
            devices.push_back(*root.id);
    return devices;
}

Variables mask_of(const Node& node, const Environment& environment, const std::string& entries) {
    const auto leaves = node.working_leaves();
    if (leaves.empty()) refuse("the launch hands out GPUs, and this node has none; name the job's node with --node");
    const auto vendor = node.card(leaves.front()).vendor;
    Variables mask{{runtime_of(vendor).mask, entries}, {variable::cuda_order, "PCI_BUS_ID"}};
    if (holds(entries, '.') && !chosen_hierarchy(environment)) mask.emplace_back(variable::hierarchy, "COMPOSITE");
    return mask;
}

std::string number_run(int first, int count) {
    std::vector<int> numbers;
    for (int number = first; number < first + std::min(count, limits::devices); ++number) numbers.push_back(number);
    return joined(numbers, ",");
}

}  // namespace tilebind
