#include "predict/wrappers.hpp"

#include <deque>

#include "base/text.hpp"
#include "options/run_line.hpp"
#include "place/gpu_choice.hpp"
#include "predict/job_script.hpp"
#include "predict/pinning_tools.hpp"
#include "predict/prefixes.hpp"
#include "predict/rank_script.hpp"
#include "predict/unknown_programs.hpp"
#include "programs/torch_worker.hpp"
#include "simulators/worker_line.hpp"
#include "tilebind/limits.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

using Words = std::span<const Word>;

bool writes_mask(const Word& word) {
    return word.text.find("_VISIBLE_DEVICES=") != std::string::npos ||
           word.text.find("_AFFINITY_MASK=") != std::string::npos;
}

/// Whether a script does more with its arguments than pass them all on, so that new ones would confuse it.
bool picks_arguments(std::string_view script) {
    for (auto at = script.find('$'); at != std::string_view::npos; at = script.find('$', at + 1)) {
        const auto name = script.substr(at + (script.substr(at).starts_with("${") ? 2 : 1));
        if (name.starts_with("@:") || script.substr(at).starts_with("$#") ||
            name.substr(0, 1).find_first_of("123456789") == 0)
            return true;
    }
    return has_text(script, "shift") || has_text(script, "getopts");
}

/// A tool's last flag, if the word that is taken for the tool's command may be that flag's value.
std::string_view open_flag_of(Words words, std::size_t length) {
    const auto& last = words[length - 1].text;
    const auto rest = words.subspan(length);
    const auto is_program = [](const Word& word) { return names_program({&word, 1}); };
    const bool is_open = last.starts_with('-') && last != "--" && !holds(last, '=') && !names_program(rest) &&
                         prefix_length(rest) == 0 && !is_shell(rest[0].text) && std::ranges::any_of(rest, is_program);
    return is_open ? std::string_view(last) : "";
}

/// APPTAINERENV_NAME sets NAME inside, and wins over the older prefix.
void enter_container(Environment& environment) {
    const auto outside = environment;
    for (const std::string_view prefix : {"SINGULARITYENV_", "APPTAINERENV_"})
        for (const auto& [name, value] : outside.all())
            if (name.starts_with(prefix)) environment.set(name.substr(prefix.size()), value);
}

/// `-m tilebind.torch` and `tilebind-python` are `tilebind run` around Python.
std::vector<Word> worker_command(const WorkerLine& launch, Words words, const Environment& environment) {
    std::vector<Word> command;
    const bool has_module = words.size() > 1 && words[1].text == "tilebind.torch";
    const bool has_python = launch.launcher == &torchrun_launcher && launch.runs_python &&
                            environment.get("PYTHON_EXEC").value_or("").ends_with("tilebind-python");
    if (has_module || has_python) {
        const auto rest = words.subspan(has_module ? 2 : 0);
        const auto line = torch_worker_line(transformed(rest, &Word::value));
        command = {word_of("tilebind"), word_of("run")};
        for (const auto& option : line.options) command.push_back(word_of(option));
        command.push_back(word_of("--"));
        words = rest.last(std::min(rest.size(), line.script.size()));
    }
    if (launch.runs_python) command.push_back(word_of("python"));
    append(command, words);
    return command;
}

/// torchrun can bind worker r beside GPU r, inside the CPUs that it has itself.
std::vector<CpuSet> worker_cpus(const Node& node, const WorkerLine& launch, const StartingRank& parent, int workers) {
    std::vector<CpuSet> all(workers, launch.binding.empty() ? parent.cpus : CpuSet{});
    const auto seen = view(node, known_variables(parent.environment));
    const auto gpus = numbered_gpus(seen);
    if (!is_among(launch.binding, {"node", "socket", "exclusive"}) || count_of(gpus) < workers || !seen.order_known)
        return all;
    const auto homes = domains(node, launch.binding == "socket" ? Level::socket : Level::numa);
    const auto home = [&](const Device* gpu) {
        return widened(homes, node.card(gpu->leaves.at(0)).cpus) & parent.cpus;
    };
    for (int worker = 0; worker < workers; ++worker) {
        all[worker] = home(gpus[worker]);
        if (launch.binding != "exclusive") continue;
        // The GPUs of a NUMA node divide its cores.
        const auto shares_home = [&](const Device* gpu) { return home(gpu) == all[worker]; };
        const auto sharers = static_cast<int>(std::ranges::count_if(gpus, shares_home));
        const auto place = static_cast<int>(std::count_if(gpus.begin(), gpus.begin() + worker, shares_home));
        auto cores = domains(node, Level::core);
        std::erase_if(cores, [&](const CpuSet& core) { return !core.intersects(all[worker]); });
        const int each = count_of(cores) / sharers;
        const int spare = count_of(cores) % sharers;
        all[worker] &= run_of(cores, place * each + std::min(place, spare), each + (place < spare ? 1 : 0));
    }
    return all;
}

class WrapperChain {
  public:
    WrapperChain(const Node& node, const LaunchLine& line, const ShellVariables& variables, LineLayout& layout)
        : node_(node), line_(line), variables_(variables), layout_(layout) {}

    /// Takes each rank on to its next `tilebind run`, which the ranks of all programs pass together. False if there is
    /// none.
    bool advance(std::vector<StartingRank>& ranks) {
        std::vector<StartingRank> arrived;
        for (auto& rank : ranks) carry(std::move(rank), arrived);
        ranks = std::move(arrived);
        return std::ranges::any_of(ranks, [](const StartingRank& rank) { return rank.run != nullptr; });
    }

    Wrappers finish(std::vector<StartingRank>& ranks) {
        const auto starts_nothing = [](const StartingRank& rank) { return rank.is_in_script && rank.command.empty(); };
        found_.has_only_utilities = !found_.has_binder && std::ranges::all_of(ranks, starts_nothing);
        for (auto& rank : ranks) {
            is_first_ = &rank == ranks.data();
            keep(rank);
            if (is_first_ && found_.program.empty()) found_.program.assign(rank.command.begin(), rank.command.end());
            if (rank.command.empty()) continue;
            doubt(rank, ranks.size() == 1 && !rank.parent);
            doubt_own_pinning(rank);
        }
        find_program_place();
        return std::move(found_);
    }

    void forget_binding(StartingRank& rank) {
        layout_.gpus_known = false;
        rank.cpus = {};
    }

  private:
    void carry(StartingRank rank, std::vector<StartingRank>& arrived) {
        rank.run = nullptr;
        is_first_ = arrived.empty();
        while (rank.run == nullptr && !rank.command.empty() && rank.wrappers < limits::nesting) {
            ++rank.wrappers;
            if (const auto workers = rank.parent ? std::nullopt : read_worker_line(rank.command))
                return start_workers(*workers, std::move(rank), arrived);
            if (!take_wrapper(rank)) break;
            infer_hierarchy(line_, rank.environment, layout_);
        }
        arrived.push_back(std::move(rank));
    }

    [[nodiscard]] bool is_in_line(const StartingRank& rank) const { return is_first_ && !rank.is_in_script; }

    /// The rank has come to a word that the better line leaves behind `tilebind run`.
    void keep(const StartingRank& rank) {
        if (is_in_line(rank) && !found_.front && !rank.command.empty()) found_.front = rank.command[0].place;
    }

    /// A program at the line's end is passed on by the wrappers before it.
    void find_program_place() {
        const auto& words = line_.parts.front().program;
        const auto& program = found_.program;
        const auto is_same = [](const Word& a, const Word& b) { return a.value() == b.value(); };
        if (!program.empty() && program.size() < words.size() && !picks_arguments_ &&
            std::equal(program.rbegin(), program.rend(), words.rbegin(), is_same))
            found_.program_place = words[words.size() - program.size()].place;
    }

    /// The better line drops a wrapper that binds. It cannot where that stands in a script.
    void drop(const StartingRank& rank) { found_.has_binder = found_.has_binder || rank.is_in_script; }

    bool take_wrapper(StartingRank& rank) {
        auto& words = rank.command;
        const auto name = base_name(words[0]);
        auto length = prefix_length(words);
        if (const auto call = script_called(words, variables_)) {
            // A true copy of a site's script asks the machine, and then only its name tells the mask.
            const bool may_be_copy = is_site_script(node_, name) && variables_.file(name) == nullptr;
            if (take_script(*call, rank, may_be_copy)) return true;
            if (!may_be_copy) return false;
        }
        if (name == "env" && length > 0) {
            if (!take_variables(words.first(length), rank)) return false;
        } else if ((name == "numactl" || name == "taskset") && length > 0) {
            run_pinning_tool(node_, words.first(length), rank, layout_);
            if (is_in_line(rank)) found_.pinning_tools.push_back(transformed(words.first(length), &Word::place));
            drop(rank);
        } else if (length > 0) {
            if (std::any_of(words.begin(), words.begin() + static_cast<int>(length), writes_mask)) return false;
            if (name.starts_with("singularity") || name.starts_with("apptainer")) enter_container(rank.environment);
            if (is_first_ && is_container_runtime(name)) found_.enters_container = true;
            if (const auto flag = open_flag_of(words, length); !flag.empty())
                leave_unread(fmt::format("{} {}", name, flag), rank);
            keep(rank);
        } else if (run_site_script(node_, name, rank, layout_)) {
            if (is_in_line(rank)) found_.gpu_script = words[0].place;
            drop(rank);
            length = 1;
        } else if (name == "tilebind" && words.size() > 1 && words[1].text == "run") {
            rank.run = &run_arguments(words.subspan(2));
            length = words.size() - rank.run->operands.size();
            found_.has_binder = true;
        } else {
            return false;
        }
        words = words.subspan(length);
        return true;
    }

    bool take_variables(Words words, StartingRank& rank) {
        const auto is_other_flag = [](const Word& word) { return word.text.starts_with('-') && word.text != "-u"; };
        if (std::ranges::any_of(words, is_other_flag)) return false;
        for (const auto& word : words.subspan(1))
            if (word.text != "-u") assign_variable(rank.environment, word);
        if (!rank.is_in_script && !found_.front && std::all_of(words.begin() + 1, words.end(), is_assignment)) {
            if (is_first_) found_.variables.insert(found_.variables.end(), words.begin() + 1, words.end());
        } else if (is_first_) {
            keep(rank);
            found_.has_binder = found_.has_binder || std::ranges::any_of(words, writes_mask);
        }
        return true;
    }

    bool take_script(const ScriptCall& call, StartingRank& rank, bool needs_mask) try {
        auto effect = follow_rank_script(node_, call, variables_, line_, layout_, rank);
        const auto is_open = [](const Word& word) { return writes_mask(word) && !word.unexpanded.empty(); };
        if (!effect.is_clear || (needs_mask && std::ranges::any_of(effect.exports, is_open))) return false;
        keep(rank);
        found_.follows_script = true;
        picks_arguments_ = picks_arguments_ || picks_arguments(call.text);
        for (const auto& word : effect.exports) {
            assign_variable(rank.environment, word);
            if (is_first_ && writes_mask(word) && found_.place == Wrappers::Place::front)
                found_.place = Wrappers::Place::behind_script;
        }
        rank.is_in_script = true;
        rank.command = commands_.emplace_back(std::move(effect.program));
        return true;
    } catch (const Error& error) {
        layout_.note(fmt::format("in the text that {} runs, {}", printable(base_name(rank.command[0])), error.what()));
        return false;
    }

    const Arguments& run_arguments(Words words) {
        const auto texts = transformed(words, &Word::text);
        if (const auto known = runs_.find(texts); known != runs_.end()) return known->second;
        auto arguments = parse_arguments(run_syntax(), texts);
        if (arguments.help || arguments.has("dry-run"))
            refuse("`tilebind run` with --help or --dry-run launches nothing; drop that option");
        for (const auto& word : words.first(words.size() - arguments.operands.size()))
            written_out({Meaning::unrelated, "the options of tilebind run", word, ""});
        return runs_[texts] = std::move(arguments);
    }

    void start_workers(WorkerLine launch, StartingRank rank, std::vector<StartingRank>& arrived) {
        if (!launch.count && launch.unknown.empty() && (!layout_.gpus_known || !unknown_mask(rank.environment).empty()))
            launch.unknown = "it starts a worker for each GPU that it sees";
        if (!launch.unknown.empty()) {
            layout_.leave_open(
                fmt::format("what {} does", launch.name),
                printable(fmt::format("the workers of {} are not known: {}", launch.name, launch.unknown)));
            found_.has_binder = true;
            forget_binding(rank);
            rank.command = {};
            return arrived.push_back(std::move(rank));
        }
        const int count = launch.count ? *launch.count : std::max(1, count_of(view(node_, rank.environment).devices));
        if (count > limits::ranks_per_node - count_of(arrived))
            refuse("the node would get more workers than the limit of {}; lower the count of {}",
                   limits::ranks_per_node, launch.name);
        keep(rank);
        const auto program = rank.command.subspan(launch.program_at);
        if (is_first_) {
            found_.place = Wrappers::Place::behind_launcher;
            found_.program.assign(program.begin(), program.end());
            found_.module_flag = launch.module_flag;
            found_.has_binder =
                found_.has_binder || !launch.runs_python || !launch.takes_module || !launch.binding.empty();
        }
        rank.parent = std::make_shared<WorkerParent>(WorkerParent{launch.launcher, count, rank.cpus, rank.environment});
        rank.command = commands_.emplace_back(worker_command(launch, program, rank.environment));
        rank.is_in_script = true;
        if (launch.launcher->programs.get_one_thread && count > 1 && !rank.environment.has("OMP_NUM_THREADS"))
            rank.environment.set("OMP_NUM_THREADS", "1");
        const auto cpus = worker_cpus(node_, launch, rank, count);
        for (rank.local = 0; rank.local < count; ++rank.local) {
            rank.environment.set(std::string(launch.launcher->rank.local), std::to_string(rank.local));
            rank.cpus = cpus[rank.local];
            carry(rank, arrived);
        }
    }

    /// A program may be a wrapper or a launcher whose text is not at hand.
    void doubt(StartingRank& rank, bool is_alone) {
        auto words = rank.command;
        const bool is_shell = is_among(base_name(words[0]), {"bash", "sh", "env"});
        if (is_shell && words.size() > 1 && !words[1].text.starts_with('-')) words = words.subspan(1);
        const auto name = printable(base_name(words[0]));
        const bool is_launcher = seems_launcher(words) || (is_alone && counts_workers(words));
        const bool is_written =
            variables_.file(words[0].value()) != nullptr || variables_.script(words[0].value()) != nullptr;
        const bool is_hidden = is_one_mark(words[0].value()) && line_.is_in_script;
        found_.may_hide_program = found_.may_hide_program || may_start_another(words);
        if (!is_launcher && !is_shell && !is_written && !is_hidden && !seems_script(words) && prefix_length(words) == 0)
            return;
        found_.has_binder = found_.has_binder || is_launcher || is_written || std::ranges::any_of(words, writes_mask);
        leave_unread(name, rank);
        if (is_launcher) forget_binding(rank);
    }

    void leave_unread(const std::string& name, StartingRank& rank) {
        found_.unread_script = printable(name);
        layout_.leave_open(
            fmt::format("what {} does", found_.unread_script),
            fmt::format("{} is not looked into, and may bind the rank anew; `tilebind ps` shows it in a real launch",
                        found_.unread_script));
        rank.may_be_rebound = true;
    }

    /// Such a program overrides any binding, that of a better line too.
    void doubt_own_pinning(StartingRank& rank) {
        const auto [known, is_new] = pins_itself_.try_emplace(transformed(rank.command, &Word::text));
        if (is_new) known->second = pins_itself(rank.command, variables_);
        if (!known->second) return;
        layout_.note("the program sets its own CPU affinity; `tilebind ps` shows the result in a real launch");
        found_.has_binder = true;
        rank.cpus = {};
    }

    const Node& node_;
    const LaunchLine& line_;
    const ShellVariables& variables_;
    LineLayout& layout_;
    std::deque<std::vector<Word>> commands_;  // Those that scripts and launchers of workers start.
    std::map<std::vector<std::string>, Arguments> runs_;
    std::map<std::vector<std::string>, bool> pins_itself_;
    Wrappers found_;
    bool is_first_ = true;
    bool picks_arguments_ = false;
};

}  // namespace

void infer_hierarchy(const LaunchLine& line, Environment& environment, LineLayout& layout) {
    if (line.is_typed || environment.has(variable::hierarchy) ||
        !holds(environment.get(variable::ze_mask).value_or(""), '.'))
        return;
    environment.set(variable::hierarchy, "COMPOSITE");
    layout.note(
        "the mask names CARD.TILE, so the job is taken to run with ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE; without that it "
        "sees no GPU");
}

void assign_variable(Environment& environment, const Word& word) {
    const auto equals = word.text.find('=');
    const auto name = word.text.substr(0, equals);
    if (equals == std::string::npos) return environment.unset(name);
    const bool lost_marks = word.marked.empty() && !word.unexpanded.empty();
    environment.set(name, lost_marks ? unknown_text(word.unexpanded) : word.value().substr(word.value().find('=') + 1));
}

std::string unknown_mask(const Environment& environment) {
    for (const char* name : variable::read_by_runtimes)
        if (!is_known(environment.get(name).value_or(""))) return name;
    return "";
}

Wrappers run_wrappers(const Node& node, const Environment& outer, const LaunchLine& line,
                      const ShellVariables& variables, std::vector<StartingRank>& ranks, LineLayout& layout) {
    std::span rest = ranks;
    for (const auto& part : line.parts) {
        const auto own = line.parts.size() == 1 ? rest : rest.first(std::min(ranks_of_part(part), count_of(rest)));
        for (auto& rank : own) {
            rank.command = part.program;
            for (const auto& flag : part.flags)
                if (flag.meaning == Meaning::own_variable && is_assignment(flag.value))
                    assign_variable(rank.environment, flag.value);
        }
        rest = rest.subspan(own.size());
    }
    WrapperChain chain(node, line, variables, layout);
    while (chain.advance(ranks)) {
        const auto is_open = [](const StartingRank& rank) {
            return !unknown_mask(rank.environment).empty() ||
                   !is_known(rank.environment.get("TILEBIND_OPTIONS").value_or(""));
        };
        if (layout.gpus_known && !line.has(Meaning::other_cpus) && !node.lacks_cpus &&
            count_of(ranks) <= most_predicted_ranks && std::ranges::none_of(ranks, is_open)) {
            simulate_run(node, outer, line, ranks, layout);
            continue;
        }
        layout.note("what `tilebind run` makes of this line is not predicted; `tilebind ps` shows it in a real launch");
        for (auto& rank : ranks) chain.forget_binding(rank);
    }
    auto found = chain.finish(ranks);
    for (auto& rank : ranks) {
        rank.program = transformed(std::exchange(rank.command, {}), &Word::text);
        rank.run = nullptr;
        if (node.lacks_cpus) rank.cpus = {};
    }
    return found;
}

}  // namespace tilebind
