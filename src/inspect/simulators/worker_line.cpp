#include "simulators/worker_line.hpp"

#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

const Table<WorkerSyntax> worker_syntaxes{
    WorkerSyntax{.launcher = &torchrun_launcher,
                 .commands = {"torchrun", "torch.distributed.run", "torch.distributed.launch"},
                 .count_flags = {"--nproc-per-node", "--nproc-per", "--nproc"},
                 .default_count = "1",
                 .switches = {"--standalone", "--no-python", "-m", "--module", "--run-path", "--use-env",
                              "--virtual-local-rank"},
                 .unpredicted_flags = {"--virtual-local-rank"}},
    WorkerSyntax{
        .launcher = &torchrun_launcher,
        .commands = {"accelerate", "accelerate.commands.launch"},
        .subcommand = "launch",
        .count_flags = {"--num-processes"},
        .default_count = "",
        .divisor_flag = "--num-machines",
        .switches = {"--multi-gpu", "--cpu", "--use-deepspeed", "--use-fsdp", "--use-megatron-lm", "--use-xpu", "-m",
                     "--module", "--no-python", "--debug", "-q", "--quiet", "--same-network", "--enable-cpu-affinity"},
        .unpredicted_flags = {"--gpu-ids", "--cpu", "--enable-cpu-affinity"}},
    WorkerSyntax{.launcher = &deepspeed_launcher,
                 .commands = {"deepspeed"},
                 .count_flags = {"--num-gpus", "--num-accelerators"},
                 .default_count = "gpu",
                 .switches = {"--module", "--no-python", "--no-local-rank", "--no-ssh", "--no-ssh-check",
                              "--force-multi", "--save-pid", "--elastic-training", "--bind-cores-to-rank"},
                 .unpredicted_flags = {"-i", "--include", "-e", "--exclude", "--bind-cores-to-rank", "--launcher"}}};

/// The index of the module's name in `python -u -m NAME`, or else 0.
std::size_t module_at(std::span<const Word> words) {
    if (!base_name(words[0]).starts_with("python")) return 0;
    for (std::size_t at = 1; at + 1 < words.size() && words[at].text.starts_with('-'); ++at) {
        if (words[at].text.ends_with('m')) return at + 1;
        if (is_among(words[at].text, {"-W", "-X"})) ++at;
    }
    return 0;
}

/// Behind a flag that is not known, another flag or a script shows that it has none.
bool may_be_value(const Word& word) {
    return !word.text.starts_with("--") && word.text != "-m" && !word.text.ends_with(".py");
}

void count_workers(const WorkerSyntax& syntax, const Word& count, const Word& nodes, WorkerLine& line) {
    for (const auto* word : {&count, &nodes})
        if (!word->unexpanded.empty()) line.unknown = "its number of workers needs the value of " + word->unexpanded;
    if (count.text.empty() || nodes.text.empty() || count.text == "cpu")
        line.unknown = "the line does not give its number of workers on a node";
    if (!line.unknown.empty() || is_among(count.text, {"gpu", "auto", "xpu", "-1"})) return;
    const int all = number_in(count.text, 1, limits::ranks_per_job, fmt::format("the count of {}", line.name));
    line.count = std::max(1, all / number_in(nodes.text, 1, limits::ranks_per_job, syntax.divisor_flag));
}

WorkerLine read_workers(const WorkerSyntax& syntax, std::span<const Word> words, std::size_t at, std::string name) {
    WorkerLine line{syntax.launcher, std::move(name), {}, ""};
    Word count{std::string(syntax.default_count), ""};
    std::optional<Word> nodes;
    bool has_file = false;
    line.module_flag = is_among("-m", syntax.switches) ? "-m" : "--module";
    for (; at < words.size() && words[at].text.starts_with('-') && words[at].text != "--"; ++at) {
        const auto equals = words[at].text.find('=');
        const auto flag = substituted(words[at].text.substr(0, equals), "_", '-');
        auto value = words[at];
        if (equals != std::string::npos)
            value.text.erase(0, equals + 1);
        else if (!is_among(flag, syntax.switches) && at + 1 < words.size() && may_be_value(words[at + 1]))
            value = words[++at];
        // Such a flag says how to start the script, and so applies to a module that is put before it too.
        line.takes_module =
            line.takes_module && flag != "--run-path" &&
            (!is_among(flag, {"-m", "--module"}) || (at + 1 < words.size() && !words[at + 1].text.starts_with('-')));
        if (is_among(flag, syntax.count_flags)) count = value;
        if (flag == syntax.divisor_flag) nodes = value;
        if (is_among(flag, syntax.unpredicted_flags) && value.text != "all")
            line.unknown = fmt::format("what {} does is not predicted", flag);
        if (flag == "--numa-binding") line.binding = value.text;
        has_file = has_file || flag == "--config-file";
        line.runs_python = line.runs_python && flag != "--no-python";
    }
    if (at + 1 < words.size() && is_one_mark(words[at].value()) && count.typed.empty())
        line.unknown = words[at].unexpanded + " may hold its flags";
    line.program_at = at < words.size() && words[at].text == "--" ? at + 1 : at;
    if (is_among(words[at - 1].text, {"-m", "--module"})) --line.program_at;
    count_workers(syntax, count, nodes.value_or(Word{has_file ? "" : "1", ""}), line);
    return line;
}

}  // namespace

std::optional<WorkerLine> read_worker_line(std::span<const Word> words) {
    const auto name_at = module_at(words);
    const std::string name(base_name(words[name_at]));
    const auto next = name_at + 1;
    for (const auto& syntax : worker_syntaxes) {
        if (!is_among(name, syntax.commands)) continue;
        // A module's name holds the subcommand.
        if (syntax.subcommand.empty() || holds(name, '.')) return read_workers(syntax, words, next, name);
        if (next < words.size() && words[next].text == syntax.subcommand)
            return read_workers(syntax, words, next + 1, name);
    }
    return std::nullopt;
}

}  // namespace tilebind
