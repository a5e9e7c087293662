#include "predict/prefixes.hpp"

#include <array>

#include "base/text.hpp"
#include "simulators/launch_line.hpp"

namespace tilebind {
namespace {

struct Prefix {
    Names commands;
    Names subcommands = {};
    Names flags_with_value = {};
    std::size_t operands = 0;  // Before the command.
};

const Table<Prefix> known_prefixes{
    {{"exec", "command", "nohup", "setsid"}},
    {{"env"}, {}, {"-u", "--unset", "-C", "--chdir"}},
    {{"time"}, {}, {"-f", "-o", "--format", "--output"}},
    {{"timeout"}, {}, {"-s", "-k", "--signal", "--kill-after"}, 1},
    {{"stdbuf", "nice"}, {}, {"-i", "-o", "-e", "-n"}},
    {{"taskset"}, {}, {}, 1},
    {{"numactl"},
     {},
     {"-m", "-p", "-P", "-i", "-C", "-N", "--membind", "--preferred", "--preferred-many", "--interleave",
      "--physcpubind", "--cpunodebind"}},
    {{"singularity", "apptainer"},
     {"exec", "run"},
     {"-B", "--bind", "--env", "--env-file", "-H", "--home", "--pwd", "--cwd", "-o", "--overlay", "-W", "--workdir",
      "-S", "--scratch", "--mount", "--no-mount"},
     1},
    {{"singularity_wrapper", "apptainer_wrapper"}, {"exec"}},
    {{"shifter"}, {}, {"-i", "-V", "-m", "-e", "-w", "--image", "--volume", "--module", "--env", "--workdir"}},
    {{"conda", "mamba", "micromamba"}, {"run"}, {"-n", "-p", "--name", "--prefix", "--cwd"}},
    {{"uv", "poetry", "pixi"},
     {"run"},
     {"-e", "-p", "--python", "--with", "--extra", "--group", "--project", "--directory", "--env-file",
      "--environment"}},
    {{"nsys"},
     {"profile", "launch"},
     {"-o",
      "-t",
      "-s",
      "-f",
      "-c",
      "-d",
      "-y",
      "-w",
      "-x",
      "-e",
      "-b",
      "--output",
      "--trace",
      "--sample",
      "--force-overwrite",
      "--capture-range",
      "--capture-range-end",
      "--duration",
      "--delay",
      "--stats",
      "--cuda-memory-usage",
      "--gpu-metrics-device",
      "--mpi-impl",
      "--kill"}},
    {{"ncu"},
     {},
     {"-o", "-k", "-c", "-s", "--set", "--export", "--kernel-name", "--launch-count", "--launch-skip",
      "--target-processes", "--metrics", "--section"}},
    {{"rocprof", "rocprofv2", "rocprofv3"}, {}, {"-i", "-o", "-d"}},
    {{"perf"}, {"record", "stat"}, {"-o", "-e", "-F", "-r", "--call-graph"}},
};

}  // namespace

std::size_t prefix_length(std::span<const Word> words) {
    const auto name = base_name(words[0]);
    const auto* row = std::ranges::find_if(known_prefixes, [&](auto& one) { return is_among(name, one.commands); });
    if (row == known_prefixes.end() || (name == "command" && words.size() > 1 && words[1].text == "-v")) return 0;
    std::size_t at = 1;
    const auto skip_flags = [&] {
        while (at < words.size() && words[at].text.starts_with('-')) {
            const auto& flag = words[at].text;
            at += is_among(flag, row->flags_with_value) ? 2 : 1;
            if (flag == "--") break;
        }
    };
    skip_flags();
    if (!std::empty(row->subcommands)) {
        if (at >= words.size() || !is_among(words[at].text, row->subcommands)) return 0;
        ++at;
        skip_flags();
    }
    at += row->operands;
    while (name == "env" && at < words.size() && is_assignment(words[at])) ++at;
    return at < words.size() ? at : 0;
}

bool is_container_runtime(std::string_view name) {
    return name.starts_with("singularity") || name.starts_with("apptainer") || name == "shifter";
}

std::span<const Word> behind_prefixes(std::span<const Word> words) {
    while (words.size() > 1 && is_assignment(words[0])) words = words.subspan(1);
    while (const auto length = prefix_length(words)) words = words.subspan(length);
    return words;
}

}  // namespace tilebind
