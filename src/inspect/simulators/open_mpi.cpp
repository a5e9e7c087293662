// Open MPI: its flags, and how it maps each rank to a part of the node, numbers and binds them.
#include "base/text.hpp"
#include "simulators/dialects.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

struct Mapping {
    std::optional<Level> level;          // Empty for a word that is not predicted.
    int per_domain = 0;                  // From ppr:N.
    std::optional<Level> counted_level;  // What ppr:N counts in.
    int cores = 0;                       // From PE=N.
    bool by_threads = false;
    bool is_default = false;
};

bool is_release_5(const LaunchLine& line) { return line.dialect->name == "openmpi5"; }

Mapping mapping_of(const LaunchLine& line, int ranks) {
    Mapping mapping;
    mapping.cores = line.count(Meaning::depth).value_or(0);
    mapping.by_threads = line.has(Meaning::hint);
    auto text = line.text(Meaning::map_by).value_or("");
    if (const auto each = line.count(Meaning::per_socket)) text = fmt::format("ppr:{}:socket", *each);
    std::ranges::replace(text, ',', ':');
    auto words = split(text, ':');
    if (words.size() > 2 && words[0] == "ppr") {
        mapping.per_domain = number_in(words[1], 1, limits::ranks_per_node, "the count after ppr:");
        words.erase(words.begin(), words.begin() + 2);
    }
    const auto name = words.empty() ? "" : words[0];
    mapping.level = name == "slot" ? Level::machine : level_named(name);
    for (const auto modifier : std::span(words).subspan(words.empty() ? 0 : 1)) {
        if (modifier.starts_with("pe="))
            mapping.cores = number_in(modifier.substr(3), 1, limits::cpus, "PE=");
        else if (modifier == "hwtcpus")
            mapping.by_threads = true;
        else if (!is_among(modifier, {"corecpus", "display", "oversubscribe", "nooversubscribe"}))
            mapping.level.reset();
    }
    // A mapping also decides how many ranks a node gets, unless it only has a modifier that is not predicted.
    if (!name.empty() && name != "slot" && !level_named(name) && !line.has_own(Meaning::per_node))
        throw UnknownValue(fmt::format("--map-by {} is not predicted; launch `tilebind report` with it", shown(text)));
    if (mapping.per_domain > 0) mapping.counted_level = level_named(name);
    if (!name.empty()) return mapping;
    mapping.is_default = true;
    const bool threads = mapping.by_threads || line.text(Meaning::bind_to) == "hwthread";
    const auto smallest = threads ? Level::thread : Level::core;
    mapping.level = line.has_own(Meaning::per_node)   ? Level::machine
                    : ranks <= 2 && mapping.cores < 2 ? smallest
                                                      : Level::numa;
    if (is_release_5(line) && !line.has_own(Meaning::per_node)) {
        const auto bound = line.text(Meaning::bind_to).value_or("");
        mapping.level = level_named(bound.substr(0, bound.find(':'))).value_or(smallest);
        mapping.is_default = false;
    }
    return mapping;
}

/// The place of each rank's domain, in the order of the ranks.
std::vector<int> mapped(const LaunchLine& line, const Mapping& mapping, int domain_count, int ranks) {
    std::vector<int> places;
    places.reserve(ranks);
    for (int rank = 0; rank < ranks; ++rank)
        places.push_back((mapping.per_domain > 0 ? rank / mapping.per_domain : rank) % domain_count);
    if (line.text(Meaning::rank_by) == "core") std::ranges::sort(places);
    return places;
}

/// Empty where it binds nothing.
std::optional<Level> binding_level(const LaunchLine& line, const Mapping& mapping, int job_ranks, bool crowded) {
    const auto smallest = mapping.by_threads ? Level::thread : Level::core;
    if (const auto text = line.text(Meaning::bind_to)) {
        const auto name = text->substr(0, text->find(':'));
        if (name != "none" && !level_named(name))
            refuse("Open MPI has no --bind-to {}; use none, hwthread, core, l3cache, numa or socket", shown(name));
        return level_named(name);
    }
    if (mapping.cores > 0) return smallest;
    if (crowded) return std::nullopt;
    const bool follows_mapping = !mapping.is_default && (mapping.per_domain == 0 || is_release_5(line));
    if (mapping.level != Level::machine && follows_mapping) return mapping.level;
    return job_ranks <= 2 ? smallest : Level::numa;
}

std::optional<int> ranks_by_pattern(const Node& node, const LaunchLine& line) {
    const auto mapping = mapping_of(line, 1);
    if (!mapping.counted_level) return std::nullopt;
    return mapping.per_domain * count_of(domains(node, *mapping.counted_level));
}

void lay_out_open_mpi(const Node& node, const Environment& /*environment*/, const LaunchLine& line,
                      LineLayout& layout) {
    const int job_ranks = layout.job_ranks.value_or(layout.ranks * std::min(layout.nodes, 3));
    const auto mapping = mapping_of(line, job_ranks);
    const bool crowded = layout.ranks > count_of(domains(node, mapping.by_threads ? Level::thread : Level::core));
    const auto level = binding_level(line, mapping, job_ranks, crowded);
    layout.sign_all("OMPI_NUM_APP_CTX", std::to_string(line.parts.size()));
    if (!is_release_5(line)) layout.sign_all("OMPI_MCA_orte_app_num", "0");
    if (!is_release_5(line) && level) layout.sign_all("OMPI_MCA_orte_bound_at_launch", "1");
    const bool is_unbound = line.text(Meaning::bind_to) == "none" || (!level && mapping.level);
    if (is_unbound) return layout.cpus.assign(layout.ranks, node.allowed_cpus);
    const auto ranking = line.text(Meaning::rank_by).value_or("slot");
    if (!mapping.level || !level) return layout.note_unpredicted("--map-by " + line.text(Meaning::map_by).value_or(""));
    if (ranking != "slot" && ranking != "core") return layout.note_unpredicted("--rank-by " + ranking);
    const auto homes = domains(node, *mapping.level);
    const auto parts = domains(node, *level);
    const bool fills = is_release_5(line);
    const auto cores = domains(node, Level::core);
    std::vector<int> loads(parts.size());
    const auto capacity = transformed(parts, [&](const CpuSet& part) {
        return std::ranges::count_if(cores, [&](const CpuSet& core) { return core.intersects(part); });
    });
    for (const int place : mapped(line, mapping, count_of(homes), layout.ranks)) {
        // It takes the least used part that its domain touches, and for PE the ones that follow. Release 5 fills one
        // first.
        const auto load = [&](int part) { return fills ? loads[part] / capacity[part] : loads[part]; };
        int best = -1;
        for (int part = 0; part < count_of(parts); ++part)
            if (parts[part].intersects(homes[place]) && (best < 0 || load(part) < load(best))) best = part;
        const int count = std::min(std::max(mapping.cores, 1), count_of(parts));
        for (int step = 0; step < count; ++step) ++loads[(best + step) % parts.size()];
        layout.cpus.push_back(run_of(parts, best, count));
    }
    if (layout.ranks > 2 && !is_release_5(line))
        layout.assume("the CPUs are those of Open MPI 4; for release 5 add --launcher openmpi5");
}

const Table<FlagRow> openmpi_flags{
    {Meaning::ranks, 1, {"n", "np", "c"}},
    {Meaning::per_node, 1, {"N", "npernode"}},
    {Meaning::per_socket, 1, {"npersocket"}},
    {Meaning::hosts, 1, {"H", "host"}},
    {Meaning::depth, 1, {"cpus-per-proc", "cpus-per-rank"}},
    {Meaning::hint, 0, {"use-hwthread-cpus"}},
    {Meaning::oversubscribe, 0, {"oversubscribe"}},
    {Meaning::bind_to, 1, {"bind-to"}},
    {Meaning::map_by, 1, {"map-by"}},
    {Meaning::rank_by, 1, {"rank-by"}},
    {Meaning::other_cpus, 1, {"cpu-list", "cpu-set", "rf", "rankfile", "ppr"}},
    {Meaning::other_cpus, 0, {"bind-to-core", "bind-to-socket", "bycore", "bynode", "byslot", "pernode"}},
    {Meaning::other_launch, 1, {"app", "am", "tune"}},
    {Meaning::own_variable, 1, {"x"}},
    {Meaning::setting, 2, {"mca", "gmca", "prtemca"}},
    {Meaning::unrelated, 2, {"pmixmca"}},
    {Meaning::unrelated,
     1,
     {"hostfile", "machinefile", "default-hostfile", "launch-agent", "output", "output-filename", "display", "path",
      "prefix", "preload-files", "report-pid", "report-uri", "stdin", "timeout", "wd", "wdir", "xterm",
      "runtime-options"}},
    {Meaning::unrelated,
     0,
     {"allow-run-as-root", "display-allocation", "display-map", "display-devel-map", "display-topo",
      "merge-stderr-to-stdout", "nolocal", "nooversubscribe", "noprefix", "q", "quiet", "report-bindings", "s",
      "preload-binary", "tag-output", "timestamp-output", "v", "verbose", "xml"}},
};

const Table<SettingRow> openmpi_settings{
    {Meaning::bind_to, {"hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_binding_policy"}},
    {Meaning::map_by, {"rmaps_base_mapping_policy", "OMPI_MCA_rmaps_base_mapping_policy"}},
    {Meaning::other_cpus,
     {"hwloc_base_cpu_set", "hwloc_base_cpu_list", "OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_hwloc_base_cpu_list"}},
};

std::vector<std::string> open_mpi_opening_flags(const LaunchLine& line, const Opening& opening) {
    std::vector<std::string> flags;
    if (opening.ranks_per_node && !line.has_own(Meaning::per_node))
        flags.push_back(fmt::format("--map-by ppr:{}:node", *opening.ranks_per_node));
    // Open MPI refuses PE= beside --bind-to none.
    if (!line.has_own(Meaning::bind_to) && mapping_of(line, 1).cores == 0) flags.emplace_back("--bind-to none");
    return flags;
}

const FlagSyntax openmpi_syntax{.flags = openmpi_flags, .settings = openmpi_settings};

}  // namespace

const Dialect open_mpi_4_dialect{.name = "openmpi",
                                 .title = "Open MPI 4",
                                 .launcher = &open_mpi_launcher,
                                 .commands = {"mpiexec.openmpi", "mpirun.openmpi", "orterun"},
                                 .is_mpiexec = true,
                                 .syntax = &openmpi_syntax,
                                 .place = lay_out_open_mpi,
                                 .ranks_per_node = ranks_by_pattern,
                                 .opening_flags = open_mpi_opening_flags};

const Dialect open_mpi_5_dialect{.name = "openmpi5",
                                 .title = "Open MPI 5",
                                 .launcher = &open_mpi_launcher,
                                 .commands = {"prterun"},
                                 .syntax = &openmpi_syntax,
                                 .place = lay_out_open_mpi,
                                 .ranks_per_node = ranks_by_pattern,
                                 .opening_flags = open_mpi_opening_flags};

}  // namespace tilebind
