#include "audit/predicted_ranks.hpp"

#include <cctype>

#include "audit/placement.hpp"
#include "base/text.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

/// Sites publish these scripts, and job scripts call them by name.
struct GpuScript {
    std::string_view name;
    bool by_tile;  // It writes CARD.TILE.
    bool reversed;
};

constexpr auto gpu_scripts = std::to_array<GpuScript>({{"gpu_tile_compact.sh", true, false},
                                                       {"gpu_dev_compact.sh", false, false},
                                                       {"set_affinity_gpu_polaris.sh", false, true}});

bool is_gpu_variable(std::string_view name) { return holds(variable::read_by_runtimes, name); }

class Predictor {
  public:
    Predictor(const Node& node, const LaunchLine& line) : node_(node), line_(line) {}

    Prediction run(Environment environment, std::optional<GpuChoice> choice) {
        for (const auto& word : line_.exported) assign(environment, word);
        for (const auto* flag : line_.flags()) {
            const bool for_all = flag->meaning == Meaning::variable ||
                                 (flag->meaning == Meaning::own_variable && line_.parts.size() == 1);
            if (flag->meaning == Meaning::variables || (for_all && line_.is_typed))
                assign_list(environment, flag->value);
            else if (for_all && is_assignment(flag->value))
                assign(environment, flag->value);
        }
        auto& layout = result_.layout = layout_of(node_, environment, line_);
        layout.notes.insert(layout.notes.begin(), notes_.begin(), notes_.end());
        notes_.clear();
        cpus_ = layout.cpus.empty() ? std::vector<CpuSet>(layout.ranks) : layout.cpus;
        memory_ = layout.memory.empty() ? std::vector<Bitmap>(layout.ranks) : layout.memory;
        for (int rank = 0; rank < layout.ranks; ++rank)
            environments_.push_back(layout.masks.empty() ? environment : environment.with(layout.masks[rank]));
        for (const auto& part : line_.parts) run_part(part);
        for (int rank = 0; rank < layout.ranks; ++rank) result_.placements.push_back(placed(rank, choice));
        layout.notes.insert(layout.notes.end(), notes_.begin(), notes_.end());
        return std::move(result_);
    }

  private:
    void note(const std::string& text) {
        if (!holds(notes_, text)) notes_.push_back(text);
    }

    void assign(Environment& environment, const Word& word) {
        const auto equals = word.text.find('=');
        const auto name = word.text.substr(0, equals);
        if (equals != std::string::npos && word.unexpanded.empty())
            return environment.set(name, word.text.substr(equals + 1));
        environment.unset(name);
        if (word.unexpanded.empty()) return;
        if (is_gpu_variable(name) || name.starts_with("I_MPI_PIN") || name == "TILEBIND_OPTIONS")
            written_out({Meaning::variable, name, word, ""});
        if (name != "OMP_NUM_THREADS" || holds(result_.not_judged, "threads")) return;
        result_.not_judged.emplace_back("threads");
        note(fmt::format("OMP_NUM_THREADS needs the value of {}, which is not expanded", printable(word.unexpanded)));
    }

    /// "ALL,A=1,B=2,3": a piece without "=" goes on with the value before it.
    void assign_list(Environment& environment, const Word& list) {
        std::vector<Word> words;
        for (const auto piece : split(list.text, ','))
            if (holds(piece, '='))
                words.push_back({std::string(piece), "",
                                 piece.find_first_of("$`") != std::string_view::npos ? list.unexpanded : ""});
            else if (!words.empty() && (piece.empty() || std::isupper(static_cast<unsigned char>(piece[0])) == 0 ||
                                        piece.starts_with("GPU-")))
                words.back().text += fmt::format(",{}", piece);
        for (const auto& word : words) assign(environment, word);
    }

    void run_part(const LinePart& part) {
        const int count = line_.parts.size() == 1 ? count_of(environments_) : ranks_of_part(part);
        first_ = end_;
        end_ = std::min(first_ + count, count_of(environments_));
        for (const auto& flag : part.flags)
            if (flag.meaning == Meaning::own_variable && is_assignment(flag.value) && line_.parts.size() > 1)
                assign_to_part(flag.value);
        Wrappers wrappers;
        std::span<const Word> words = part.program;
        while (!words.empty() && take_wrapper(words, wrappers)) {
        }
        if (!words.empty()) doubt_script(words);
        wrappers.kept.assign(words.begin(), words.end());
        if (first_ == 0) result_.wrappers = std::move(wrappers);
    }

    void assign_to_part(const Word& word) {
        for (int rank = first_; rank < end_; ++rank) assign(environments_[rank], word);
    }

    bool take_wrapper(std::span<const Word>& words, Wrappers& wrappers) {
        const auto name = base_name(words[0]);
        const auto* script = std::find_if(gpu_scripts.begin(), gpu_scripts.end(),
                                          [&](const GpuScript& one) { return one.name == name; });
        const auto whole = words;
        words = words.subspan(1);
        if (name == "env") {
            for (; !words.empty() && is_assignment(words[0]); words = words.subspan(1)) {
                assign_to_part(words[0]);
                wrappers.variables.push_back(words[0]);
            }
        } else if (script != gpu_scripts.end()) {
            run_script(*script);
            wrappers.has_gpu_script = true;
        } else if (name == "numactl" || name == "taskset") {
            run_numactl(name, words);
        } else if (name == "tilebind" && !words.empty() && words[0].text == "run") {
            words = words.subspan(1);
            wrappers.tilebind = take_options(words);
            run_tilebind(*wrappers.tilebind);
        } else {
            words = whole;
            return false;
        }
        return true;
    }

    void doubt_script(std::span<const Word> words) {
        const auto name = base_name(words[0]);
        const bool launches = holds(split("torchrun deepspeed hwloc-bind mpibind", ' '), name);
        if (!launches && !name.ends_with(".sh") && name != "bash" && name != "sh" && !name.starts_with("select_"))
            return;
        note(fmt::format("{} is not looked into, and may bind the rank anew; put `tilebind report` behind it to see",
                         printable(name)));
        result_.not_judged.push_back(fmt::format("what {} does", printable(name)));
        if (launches) {
            result_.layout.gpus_known = false;
            std::fill(cpus_.begin(), cpus_.end(), CpuSet{});
        }
    }

    void run_script(const GpuScript& script) {
        note(fmt::format("{} is taken to be ALCF's script of that name", script.name));
        const auto tiles = node_.working_leaves();
        for (int rank = first_; rank < end_ && !tiles.empty(); ++rank) {
            auto& environment = environments_[rank];
            const int cards = tiles.back().card + 1;
            const auto tile = tiles[rank % tiles.size()];
            const auto entry = script.by_tile
                                   ? fmt::format("{}.{}", tile.card, std::max(tile.part, 0))
                                   : std::to_string(script.reversed ? cards - 1 - rank % cards : rank % cards);
            // They are written for the site's default.
            if (!chosen_hierarchy(environment)) environment.set(variable::hierarchy, "COMPOSITE");
            environment = environment.with(mask_of(node_, environment, entry));
        }
    }

    void run_numactl(std::string_view name, std::span<const Word>& words) {
        const auto is_value = [&] {
            return !words.empty() && (words[0].text.find_first_of("0123456789$") == 0 || words[0].text == "all");
        };
        while (!words.empty() && (words[0].text.starts_with('-') || is_value())) {
            const auto word = words[0];
            words = words.subspan(1);
            const auto flag = word.text.substr(0, word.text.starts_with("--") ? word.text.find('=') : 2);
            auto value = Word{word.text.substr(std::min(word.text.size(), flag.size() + (flag.size() > 2 ? 1 : 0))), "",
                              word.unexpanded};
            if (value.text.empty() && is_value()) {
                value = words[0];
                words = words.subspan(1);
            }
            const bool of_memory =
                name == "numactl" &&
                holds(split("-m --membind -p --preferred -P --preferred-many -i --interleave", ' '), flag);
            const bool of_cpus = name == "taskset" || holds(split("-C --physcpubind -N --cpunodebind", ' '), flag);
            for (int rank = first_; rank < end_ && value.text != "all"; ++rank) {
                if (of_memory)
                    memory_[rank] = Bitmap::parse(written_out({Meaning::mem_bind, flag, value, ""}), "numactl's nodes");
                if (of_cpus) cpus_[rank] = pinned(flag, value);
            }
        }
    }

    /// Empty for a form that is not predicted.
    [[nodiscard]] CpuSet pinned(const std::string& flag, const Word& value) const {
        const auto text = written_out({Meaning::cpu_bind, flag, value, ""});
        if (holds(split("-c --cpu-list -C --physcpubind", ' '), flag)) return CpuSet::parse(text) & node_.cpus();
        CpuSet cpus;
        for (const auto& memory : node_.memories)
            if ((flag == "-N" || flag == "--cpunodebind") && Bitmap::parse(text).contains(memory.id))
                cpus |= memory.cpus & node_.allowed_cpus;
        return cpus;
    }

    static std::vector<Setting> take_options(std::span<const Word>& words) {
        const auto& known = request_options();
        std::vector<Setting> settings;
        for (; !words.empty() && words[0].text.starts_with('-'); words = words.subspan(1)) {
            const auto text = lower(words[0].text);
            if (text == "--") {
                words = words.subspan(1);
                break;
            }
            const auto equals = text.find('=');
            const auto name = text.substr(0, equals).substr(std::min<std::size_t>(2, text.substr(0, equals).size()));
            const auto option =
                std::find_if(known.begin(), known.end(), [&](const RequestOption& one) { return one.name == name; });
            const bool takes_value = option != known.end()
                                         ? !option->argument.empty()
                                         : holds(split("node rank ranks grant wait", ' '), name) || text == "-n";
            std::optional<std::string> value;
            if (equals == std::string::npos && takes_value && words.size() > 1) words = words.subspan(1);
            if (takes_value) value = written_out({Meaning::unrelated, text, words[0], ""}).substr(equals + 1);
            if (option != known.end() || name.starts_with("no-")) settings.push_back({name, value});
        }
        return settings;
    }

    void run_tilebind(const std::vector<Setting>& options) {
        const auto& layout = result_.layout;
        const auto differs = [&](const Environment& other) { return other.all() != environments_[0].all(); };
        if (line_.parts.size() > 1 || !layout.gpus_known ||
            std::any_of(environments_.begin(), environments_.end(), differs)) {
            note(
                "`tilebind run` is not predicted where ranks arrive with unlike GPUs; put `tilebind report` behind it "
                "to see");
            result_.layout.gpus_known = false;
            return std::fill(cpus_.begin(), cpus_.end(), CpuSet{});
        }
        auto request = Settings(environments_[0], options).request();
        request.ranks = layout.ranks;
        auto granted = node_;
        CpuSet held;
        for (const auto& cpus : cpus_) held |= cpus;
        // A scheduler confines a step to its CPUs. Other launchers only pin.
        const bool confined = line_.dialect == Dialect::slurm || line_.dialect == Dialect::flux;
        if ((layout.cpus_listed || confined) && !held.empty()) granted.allowed_cpus &= held;
        const auto made = plan(granted, environments_[0], request);
        for (const auto& text : made.notes) note(text);
        for (const auto& share : made.ranks) {
            environments_[share.rank] = environments_[share.rank].with(share.env);
            if (!share.keep_cpus) cpus_[share.rank] = share.cpus | share.ccl_cpus;
            if (share.binds_memory()) memory_[share.rank] = share.memory;
        }
    }

    Placement placed(int rank, std::optional<GpuChoice> choice) {
        const auto& layout = result_.layout;
        const auto& environment = environments_[rank];
        auto placement = placement_under(node_, environment);
        placement.rank = rank;
        placement.cpus = cpus_[rank];
        placement.bound_memory = memory_[rank];
        placement.nic = named_nics(node_, environment, rank);
        const bool masked = std::any_of(
            variable::read_by_runtimes.begin(), variable::read_by_runtimes.end(), [&](std::string_view name) {
                return environment.has(name) &&
                       (name.ends_with("_DEVICES") || name.ends_with("_MASK") || name.ends_with("_SELECTOR"));
            });
        // Flags alone say nothing of the script that may follow them.
        if (!layout.gpus_known || (line_.is_typed && layout.masks.empty() && !choice) ||
            (!masked && layout.ranks == 1 && !choice && placement.roots > 1)) {
            placement.visible.reset();
            placement.assigned.clear();
        }
        if (placement.visible && !layout.masks.empty() && !node_.working_leaves().empty()) {
            const auto vendor = node_.card(node_.working_leaves().front()).vendor;
            std::erase_if(*placement.visible, [&](DeviceId leaf) { return node_.card(leaf).vendor != vendor; });
        }
        if (placement.visible && layout.gpus_meant && !placement.planned) placement.assigned = *placement.visible;
        if (choice) apply_choice(node_, environment, *choice, rank, layout.ranks, placement);
        // Launches in the background share their node with others.
        if (line_.in_background && placement.visible && !placement.planned) placement.job_devices = *placement.visible;
        return placement;
    }

    const Node& node_;
    const LaunchLine& line_;
    Prediction result_;
    std::vector<std::string> notes_;
    std::vector<Environment> environments_;
    std::vector<CpuSet> cpus_;
    std::vector<Bitmap> memory_;
    int first_ = 0;  // The ranks of the program at hand.
    int end_ = 0;
};

}  // namespace

Prediction predict(const Node& node, const Environment& inherited, const LaunchLine& line,
                   std::optional<GpuChoice> choice) {
    return Predictor(node, line).run(inherited, choice);
}

}  // namespace tilebind
