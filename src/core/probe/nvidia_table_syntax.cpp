// Finds the table in text as people paste or save it, among prompts, escape codes and other output.
#include <map>

#include "base/text.hpp"
#include "probe/nvidia_table.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

using Words = std::vector<std::string_view>;
using Path = NvidiaTable::Path;

/// Spaces stand in for escape codes and for what a web page or a Markdown table puts between cells. Line numbers stay.
std::string plain_text(std::string_view text) {
    constexpr std::array<std::string_view, 3> separators{"|", "\u00a0", "\u200b"};
    std::string plain;
    plain.reserve(text.size());
    while (!text.empty()) {
        std::size_t skipped = 0;
        // The escape character itself is often lost or spelled out, so "[4m" is the mark.
        if (text.starts_with('[')) {
            const auto end = text.find_first_not_of("0123456789;", 1);
            if (end != std::string_view::npos && text[end] == 'm') skipped = end + 1;
        }
        for (const auto separator : separators)
            if (text.starts_with(separator)) skipped = separator.size();
        if (text.starts_with('\x1b') || text.starts_with("\r\n") || text.starts_with("\r\r")) skipped = 1;
        plain += skipped > 0 ? ' ' : text.front() == '\r' ? '\n' : text.front();
        text.remove_prefix(std::max<std::size_t>(skipped, 1));
    }
    return plain;
}

Words words_in(std::string_view line) {
    Words words;
    for (auto at = line.find_first_not_of(" \t"); at != std::string_view::npos;
         at = line.find_first_not_of(" \t", at)) {
        words.push_back(line.substr(at, line.find_first_of(" \t", at) - at));
        at += words.back().size();
    }
    return words;
}

std::optional<int> number_after(std::string_view prefix, std::string_view word) {
    return word.starts_with(prefix) ? whole_number(word.substr(prefix.size())) : std::nullopt;
}

bool is_gpu_label(std::string_view word) { return number_after("GPU", word).has_value(); }

std::optional<NvidiaTable::Cell> cell_named(std::string_view word) {
    // Drivers before 2017 say SOC for SYS.
    constexpr std::array<std::pair<std::string_view, Path>, 7> names{{{"X", Path::self},
                                                                      {"PIX", Path::one_bridge},
                                                                      {"PXB", Path::several_bridges},
                                                                      {"PHB", Path::host_bridge},
                                                                      {"NODE", Path::numa_node},
                                                                      {"SYS", Path::machine},
                                                                      {"SOC", Path::machine}}};
    for (const auto& [name, path] : names)
        if (word == name) return NvidiaTable::Cell{path};
    const auto links = number_after("NV", word);
    return links ? std::optional(NvidiaTable::Cell{Path::nvlink, *links}) : std::nullopt;
}

class TableReader {
  public:
    NvidiaTable read(std::string_view text) {
        while (!text.empty()) {
            ++line_;
            const auto line = text.substr(0, text.find('\n'));
            text.remove_prefix(std::min(line.size() + 1, text.size()));
            if (line.size() > limits::line_bytes) fault("it is longer than {} bytes", limits::line_bytes);
            read_line(line);
        }
        if (header_ == 0) {
            line_ = first_mention_;
            fault("no header from GPU0 to \"CPU Affinity\" stands on one line");
        }
        line_ = header_;
        if (table_.gpus.size() < gpus_) fault("the header names GPU{}, which has no row", table_.gpus.size());
        for (std::size_t gpu = 0; gpu < gpus_; ++gpu) read_affinity(table_.gpus[gpu], tails_[gpu]);
        return std::move(table_);
    }

  private:
    /// What follows a row's cells.
    struct Tail {
        Words words;
        std::string_view gap;
    };

    template <class... Args>
    [[noreturn]] void fault(fmt::format_string<Args...> format, Args&&... args) const {
        refuse("line {}: {}", line_, fmt::format(format, std::forward<Args>(args)...));
    }

    /// A prompt, a quote mark or a rank's number may stand before any line.
    void read_line(std::string_view line) {
        const auto words = words_in(line);
        const auto gpu = std::ranges::find_if(words, is_gpu_label);
        if (first_mention_ == 0 && has_text(line, "GPU0")) first_mention_ = line_;
        constexpr std::array<std::string_view, 2> title{"CPU", "Affinity"};
        const auto affinity = std::search(gpu, words.end(), title.begin(), title.end(),
                                          [](auto word, auto start) { return word.starts_with(start); });
        if (affinity != words.end()) return read_header({gpu, affinity}, {affinity, words.end()});
        if (header_ == 0) return;
        if (gpu != words.end() && table_.gpus.size() < gpus_) return read_row(*gpu, {gpu + 1, words.end()});
        if (words.size() < 2 || !words.end()[-2].ends_with(':')) return;
        const auto label = words.end()[-2];
        if (const auto nic = unnamed_.find(label.substr(0, label.size() - 1)); nic != unnamed_.end()) {
            table_.nics[nic->second] = words.back();
            unnamed_.erase(nic);
        }
    }

    void read_header(const Words& devices, const Words& titles) {
        if (header_ != 0) fault("a second table starts here, after that of line {}; keep one", header_);
        header_ = line_;
        for (const auto name : devices) {
            if (is_gpu_label(name) && (number_after("GPU", name) != static_cast<int>(gpus_) || !table_.nics.empty()))
                fault("{} is out of order; the GPUs count from GPU0, before the NICs", shown(name));
            if (is_gpu_label(name)) {
                ++gpus_;
            } else {
                if (number_after("NIC", name)) unnamed_[name] = table_.nics.size();
                table_.nics.emplace_back(name);
            }
            if (gpus_ > limits::cards || table_.nics.size() > limits::nics)
                fault("it names more than the limit of {} GPUs or {} NICs", limits::cards, limits::nics);
        }
        // Later drivers add "NUMA Affinity", and then "GPU NUMA ID".
        columns_ = 1 + std::ranges::count(titles, "NUMA");
    }

    void read_row(std::string_view label, const Words& words) {
        const auto gpu = table_.gpus.size();
        const auto devices = gpus_ + table_.nics.size();
        if (number_after("GPU", label) != static_cast<int>(gpu))
            fault("{} stands where GPU{} is due", shown(label), gpu);
        auto& row = table_.gpus.emplace_back();
        row.line = line_;
        for (std::size_t column = 0; column < devices; ++column) {
            const auto cell = column < words.size() ? cell_named(words[column]) : std::nullopt;
            if (!cell)
                fault("connection {} of {} is {}, not one of X, PIX, PXB, PHB, NODE, SYS and NV#", column + 1, devices,
                      column < words.size() ? shown(words[column]) : "missing");
            if ((cell->path == Path::self) != (column == gpu)) fault("the X of GPU{0} is not under GPU{0} alone", gpu);
            if (column < gpu && *cell != table_.gpus[column].cells[gpu])
                fault("its {} to GPU{} differs from line {}", shown(words[column]), column, table_.gpus[column].line);
            row.cells.push_back(*cell);
        }
        auto& tail = tails_.emplace_back(Tail{{words.begin() + static_cast<int>(devices), words.end()}, {}});
        if (tail.words.size() > columns_)
            fault("{} is one entry more than the header has columns", shown(tail.words[columns_]));
        if (!tail.words.empty()) tail.gap = {words[devices - 1].end(), tail.words.front().begin()};
        has_full_row_ = has_full_row_ || tail.words.size() == columns_;
    }

    /// Inside a job, a GPU that has none of the job's CPUs gets a blank, which only the spacing shows.
    [[nodiscard]] bool has_cpus(const Tail& tail) const {
        if (tail.words.empty() || tail.words.front() == "N/A") return false;
        if (tail.words.size() == columns_) return true;
        if (holds(tail.gap, '\t')) return std::ranges::count(tail.gap, '\t') == 1;
        constexpr std::size_t tab_width = 8;
        if (has_full_row_ || tail.gap.size() >= tab_width) return false;
        fault("a column is blank, and the spacing does not tell whether {} is the CPU affinity", shown(tail.words[0]));
    }

    [[nodiscard]] Bitmap list_in(std::string_view word, std::string_view column) const try {
        if (word == "N/A") return {};
        if (word.ends_with(',') || word.ends_with('-')) refuse("{} {} is cut short", column, shown(word));
        return Bitmap::parse(word, column);
    } catch (const Error& error) {
        fault("{}", error.what());
    }

    void read_affinity(NvidiaTable::Row& row, const Tail& tail) {
        line_ = row.line;
        for (const auto word : tail.words) std::ignore = list_in(word, "the affinity");
        if (!has_cpus(tail)) return;
        row.cpus = list_in(tail.words[0], "the CPU affinity");
        if (columns_ < 2 || tail.words.size() < columns_) return;
        // A superchip lists its GPUs' empty NUMA nodes too, after that of the CPUs.
        const auto numas = list_in(tail.words[1], "the NUMA affinity");
        if (numas.size() == 1 || (!numas.empty() && columns_ > 2 && all_digits(tail.words[2])))
            row.numa = numas.first();
    }

    NvidiaTable table_;
    std::size_t line_ = 0;
    std::size_t first_mention_ = 0;
    std::size_t header_ = 0;
    std::size_t gpus_ = 0;
    std::size_t columns_ = 0;
    std::map<std::string_view, std::size_t> unnamed_;
    std::vector<Tail> tails_;
    bool has_full_row_ = false;
};

}  // namespace

bool is_nvidia_table(std::string_view text) {
    const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
    return has("GPU0") && !text.starts_with('{') && !has("<topology") && !holds(text, '\0') &&
           (has("Affinity") || has("GPU0\t") || has(" X "));
}

NvidiaTable parse_nvidia_table(std::string_view text) { return TableReader().read(plain_text(text)); }

}  // namespace tilebind
