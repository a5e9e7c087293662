// Hydra, as MPICH, Intel MPI and MVAPICH ship it: its flags, and where it puts ranks.
#include <numeric>

#include "base/text.hpp"
#include "simulators/dialects.hpp"
#include "tilebind/limits.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// "core:4".
struct Stride {
    std::vector<CpuSet> domains;
    int count = 1;
};

std::optional<Stride> stride_of(const Node& node, std::string_view text) {
    const auto colon = text.find(':');
    const auto level = level_named(text.substr(0, colon));
    if (!level) return std::nullopt;
    return Stride{domains(node, *level),
                  colon == std::string_view::npos
                      ? 1
                      : number_in(text.substr(colon + 1), 1, limits::cpus, "the count in " + shown(text))};
}

/// The smallest of `nested`, which ends with the whole node, that holds all of `cpus`.
CpuSet domain_around(const std::vector<CpuSet>& nested, const CpuSet& cpus) {
    CpuSet smallest = nested.back();
    for (const auto& domain : nested)
        if (domain.contains(cpus) && smallest.contains(domain)) smallest = domain;
    return smallest;
}

/// Ranks go round the mapped areas, and each visit to one starts further along its CPUs.
std::vector<CpuSet> strided_cpus(const Node& node, const Stride& bound, const Stride& mapping, int ranks) {
    const auto threads = domains(node, Level::thread);
    const auto nested = concatenated(std::array{Level::core, Level::cache, Level::numa, Level::socket, Level::machine},
                                     [&](Level level) { return domains(node, level); });
    const auto width = threads.size() / bound.domains.size() * bound.count;
    const int parts = count_of(mapping.domains);
    const int areas = parts / std::gcd(parts, mapping.count);
    std::vector<CpuSet> cpus(ranks);
    for (int first = 0; first < std::min(areas, ranks); ++first) {
        std::vector<CpuSet> area;
        for (int step = 0; step < std::min(mapping.count, parts); ++step)
            for (const auto& thread : threads)
                if (mapping.domains[(first * mapping.count + step) % parts].contains(thread)) area.push_back(thread);
        const bool fits = width < area.size();
        // A rank's CPUs may pass the area's end: they start over only at the end of the domain around it.
        const auto scope = fits ? domain_around(nested, union_of(area)) : node.allowed_cpus;
        const auto choices = filtered(bound.domains, [&](const CpuSet& part) { return part.intersects(scope); });
        for (int rank = first; rank < ranks; rank += areas) {
            const auto& start = area[fits ? rank / areas * width % area.size() : 0];
            cpus[rank] = run_of(choices, index_of(choices, widened(choices, start)), bound.count);
        }
    }
    return cpus;
}

std::vector<CpuSet> users_cpus(const Node& node, std::string_view list) {
    std::vector<CpuSet> sets;
    for (const auto entry : split(list, ',')) {
        sets.push_back(CpuSet::parse(substituted(entry, "+", ','), "-bind-to user:"));
        if (sets.back().empty() || !node.cpus().contains(sets.back()))
            refuse("-bind-to user: has the entry {}, which this node lacks; it has {}", shown(entry),
                   node.cpus().list());
    }
    return sets;
}

void bind_hydra_cpus(const Node& node, const LaunchLine& line, LineLayout& layout) {
    const auto binding = line.text(Meaning::bind_to).value_or("none");
    if (binding == "none") return layout.cpus.assign(layout.ranks, node.allowed_cpus);
    layout.sign_all("HYDRA_USER_PROVIDED_BINDING", "1");
    if (binding == "rr") {
        for (const int cpu : cycled(node.allowed_cpus.members(), layout.ranks)) layout.cpus.emplace_back().insert(cpu);
        return;
    }
    if (binding.starts_with("user:")) {
        // Ranks past the end of the list stay unbound.
        layout.cpus = users_cpus(node, binding.substr(5));
        layout.cpus.resize(layout.ranks, node.allowed_cpus);
        return;
    }
    const auto bound = stride_of(node, binding);
    const auto mapping = stride_of(node, line.text(Meaning::map_by).value_or(binding));
    if (!bound || !mapping) {
        layout.notes.push_back(
            fmt::format("binding to {} with this mapping is not predicted; `tilebind report` shows it in a real launch",
                        shown(binding)));
        return;
    }
    layout.cpus = strided_cpus(node, *bound, *mapping, layout.ranks);
}

bool is_off(std::optional<std::string_view> value) {
    return value && is_among(lower(*value), {"0", "no", "off", "false", "disable"});
}

/// A name from `prefix` on that is not one of `predicted`.
std::string unpredicted_setting(const Environment& environment, std::string_view prefix, Names predicted) {
    for (const auto& [name, value] : environment.all())
        if (name.starts_with(prefix) &&
            !holds(predicted, fmt::format("{}={}", name.substr(prefix.size()), lower(value))))
            return name;
    return "";
}

void bind_intel_gpus(const Node& node, const Environment& environment, LineLayout& layout) {
    // It leaves the GPUs alone where a mask is set.
    if (is_off(environment.get("I_MPI_OFFLOAD").value_or("0")) || is_off(environment.get("I_MPI_OFFLOAD_PIN")) ||
        environment.has(variable::ze_mask))
        return;
    const auto gpus = numbered_gpus(node, environment);
    if (gpus.empty() || node.card(gpus[0]).vendor != Vendor::intel) return;
    const auto other =
        unpredicted_setting(environment, "I_MPI_OFFLOAD_",
                            {"PIN=1", "CELL=tile", "TOPOLIB=level_zero", "RDMA=0", "RDMA=1", "IPC=0", "IPC=1"});
    const auto tiles = node.working_leaves();
    if (!other.empty() || layout.ranks > count_of(tiles)) {
        layout.gpus_known = false;
        layout.notes.push_back(fmt::format("Intel MPI's choice of GPUs is not predicted with {}",
                                           other.empty() ? "more ranks than tiles" : printable(other)));
        return;
    }
    const bool composite = gpus.size() < tiles.size();
    for (int rank = 0; rank < layout.ranks; ++rank) {
        std::vector<std::string> entries;
        for (int tile = rank * count_of(tiles) / layout.ranks; tile < (rank + 1) * count_of(tiles) / layout.ranks;
             ++tile)
            entries.push_back(composite ? fmt::format("{}.{}", tiles[tile].card, std::max(tiles[tile].part, 0))
                                        : std::to_string(tile));
        layout.masks.push_back(mask_of(node, environment, joined(entries, ",")));
    }
    layout.gpus_meant = true;
}

void lay_out_mpich(const Node& node, const Environment& environment, const LaunchLine& line, LineLayout& layout) {
    bind_hydra_cpus(node, line, layout);
    const auto memory = line.text(Meaning::mem_bind).value_or("");
    if (holds(memory, ':'))
        layout.memory.assign(layout.ranks, Bitmap::parse(memory.substr(memory.find(':') + 1), "-membind"));
    if (line.text(Meaning::gpus_per_rank).value_or("auto") == "auto") return;
    const int each = line.count(Meaning::gpus_per_rank).value_or(0);
    const auto gpus = numbered_gpus(node, environment);
    if (each == 0 || gpus.empty() || node.card(gpus[0]).vendor != Vendor::nvidia) {
        layout.gpus_known = false;
        layout.notes.emplace_back("which mask -gpus-per-proc writes for these GPUs depends on how MPICH was built");
        return;
    }
    for (int rank = 0; rank < layout.ranks; ++rank)
        layout.masks.push_back(mask_of(node, environment, number_run(rank * each, each)));
    layout.gpus_meant = true;
}

void lay_out_intel(const Node& node, const Environment& environment, const LaunchLine& line, LineLayout& layout) {
    bind_intel_gpus(node, environment, layout);
    if (is_off(environment.get("I_MPI_PIN"))) return layout.cpus.assign(layout.ranks, node.allowed_cpus);
    const auto other = unpredicted_setting(environment, "I_MPI_PIN_", {"DOMAIN=auto"});
    const auto cores = domains(node, Level::core);
    // Its default order is by socket, and comes out as equal runs of cores only where the ranks divide evenly.
    const bool even = layout.ranks == 1 || (layout.ranks % count_of(domains(node, Level::socket)) == 0 &&
                                            count_of(cores) % layout.ranks == 0);
    if (!other.empty() || line.has(Meaning::bind_to) || !even) {
        layout.notes.push_back(
            fmt::format("Intel MPI's pinning is not predicted with {}; `tilebind report` shows it in a real launch",
                        other.empty() ? "these counts or flags" : printable(other)));
        return;
    }
    const int each = count_of(cores) / layout.ranks;
    for (int rank = 0; rank < layout.ranks; ++rank) {
        layout.cpus.push_back(run_of(cores, rank * each, each));
        layout.signs[rank].emplace_back("I_MPI_PIN_INFO", layout.cpus.back().list());
    }
}

const Table<FlagRow> hydra_flags{
    {Meaning::ranks, 1, {"n", "np"}},
    {Meaning::per_node, 1, {"ppn", "perhost", "grr"}},
    {Meaning::hosts, 1, {"hosts", "host"}},
    {Meaning::bind_to, 1, {"bind-to", "binding"}},
    {Meaning::map_by, 1, {"map-by", "mapping"}},
    {Meaning::mem_bind, 1, {"membind"}},
    {Meaning::gpus_per_rank, 1, {"gpus-per-proc"}},
    {Meaning::other_gpus, 1, {"gpu-subdevs-per-proc"}},
    {Meaning::other_launch, 1, {"configfile", "gtool"}},
    {Meaning::variable, 2, {"genv"}},
    {Meaning::own_variable, 2, {"env"}},
    {Meaning::unrelated,
     1,
     {"f",
      "hostfile",
      "machinefile",
      "machine",
      "genvlist",
      "envlist",
      "wdir",
      "gwdir",
      "launcher",
      "launcher-exec",
      "bootstrap",
      "bootstrap-exec",
      "rmk",
      "topolib",
      "demux",
      "iface",
      "prepend-pattern",
      "outfile-pattern",
      "errfile-pattern",
      "outfile",
      "errfile",
      "nameserver",
      "order-nodes",
      "localhost",
      "usize"}},
    {Meaning::unrelated,
     0,
     {"genvall", "genvnone", "envall", "envnone", "enable-x", "disable-x", "v", "verbose", "print-all-exitcodes",
      "print-rank-map", "profile", "l", "prepend-rank", "disable-auto-cleanup", "disable-hostname-propagation",
      "pmi-port", "skip-launch-node", "ordered-output"}},
};

const Table<SettingRow> mpich_settings{
    {Meaning::bind_to, {"HYDRA_BINDING"}},
    {Meaning::map_by, {"HYDRA_MAPPING"}},
};

const Table<SettingRow> intel_settings{
    {Meaning::per_node, {"I_MPI_PERHOST"}},
};

std::vector<std::string> mpich_opening_flags(const LaunchLine& line, const Opening& /*opening*/) {
    if (!line.has(Meaning::bind_to) || line.has_own(Meaning::bind_to)) return {};
    return {"-bind-to none"};
}

std::vector<std::string> intel_opening_flags(const LaunchLine& /*line*/, const Opening& /*opening*/) {
    return {"-genv I_MPI_PIN 0"};
}

const FlagSyntax mpich_syntax{.flags = hydra_flags, .settings = mpich_settings, .dashes = 1};
const FlagSyntax intel_syntax{.flags = hydra_flags, .settings = intel_settings, .dashes = 1};

}  // namespace

const Dialect mpich_dialect{.name = "mpich",
                            .title = "MPICH",
                            .launcher = &hydra_launcher,
                            .commands = {"mpiexec.mpich", "mpirun.mpich", "mpiexec.hydra"},
                            .is_mpiexec = true,
                            .syntax = &mpich_syntax,
                            .place = lay_out_mpich,
                            .opening_flags = mpich_opening_flags};

const Dialect intel_dialect{.name = "intel",
                            .title = "Intel MPI",
                            .launcher = &hydra_launcher,
                            .own_prefix = "I_MPI_",
                            .syntax = &intel_syntax,
                            .place = lay_out_intel,
                            .opening_flags = intel_opening_flags};

}  // namespace tilebind
