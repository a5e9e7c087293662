#include "script/utilities.hpp"

#include "base/text.hpp"
#include "script/arithmetic.hpp"
#include "script/braces.hpp"
#include "script/expansion.hpp"

namespace tilebind {
namespace {

using Printed = std::optional<std::string>;
using Operands = std::span<const std::string>;

std::string as_lines(const auto& lines, std::string_view between = "\n") {
    return lines.empty() ? "" : fmt::format("{}\n", fmt::join(lines, between));
}

Printed echoed(Operands words) {
    std::string flags;
    for (; !words.empty() && is_among(words[0], {"-n", "-e", "-ne", "-en"}); words = words.subspan(1))
        flags += words[0];
    if (!words.empty() && words[0].starts_with('-') && words[0].find_first_not_of("-neE") == std::string::npos)
        return {};
    const auto text = fmt::format("{}{}", fmt::join(words, " "), holds(flags, 'n') ? "" : "\n");
    return holds(flags, 'e') ? unescaped(text) : text;
}

Printed formatted(Operands words, ShellVariables& variables) {
    if (words.empty() || words[0].starts_with('-')) return {};
    const auto format = unescaped(words[0]);
    std::string text;
    for (std::size_t next = 1;;) {
        variables.spend(format.size());
        for (std::size_t at = 0; at < format.size(); ++at) {
            const bool is_conversion = format[at] == '%';
            if (is_conversion) ++at;
            const char kind = format[at];
            if (!is_conversion || kind == '%') {
                text += kind;
                continue;
            }
            if (kind != 's' && kind != 'd') return {};
            const auto value = next < words.size() ? words[next] : "";
            next = std::min(next + 1, words.size());
            if (kind == 'd' && (!all_digits(value) || (value[0] == '0' && value != "0"))) return {};
            text += value;
        }
        if (next == 1 || next == words.size()) return text;
    }
}

Printed sequenced(Operands words) {
    std::string between = "\n";
    if (!words.empty() && words[0].starts_with("-s")) {
        const bool is_apart = words[0] == "-s" && words.size() > 1;
        between = is_apart ? words[1] : words[0].substr(2);
        words = words.subspan(is_apart ? 2 : 1);
    }
    std::vector<int> numbers;
    for (const auto& word : words) {
        const auto number = whole_number(word.substr(word.starts_with('-') ? 1 : 0));
        if (!number) return {};
        numbers.push_back(word.starts_with('-') ? -*number : *number);
    }
    if (numbers.empty() || numbers.size() > 3 || between.size() > 16) return {};
    return as_lines(
        number_sequence(numbers.size() > 1 ? numbers[0] : 1, numbers.size() > 2 ? numbers[1] : 1, numbers.back()),
        between);
}

/// For `expr` and `bc`, as far as they reckon like the shell.
Printed reckoned(const std::string& sum, ShellVariables& variables) {
    if (sum.find_first_not_of("0123456789+-*/%() \n") != std::string::npos || has_text(sum, "**")) return {};
    std::string decimal;
    for (const char c : sum) {
        if (all_digits({&c, 1}) && (decimal.empty() || !all_digits({&decimal.back(), 1}))) decimal += "10#";
        decimal += c;
    }
    const auto value = trim(sum).empty() ? std::nullopt : evaluate_arithmetic(decimal, variables);
    return value ? Printed(fmt::format("{}\n", *value)) : std::nullopt;
}

Printed translated(Operands words, std::string text) {
    if (words.size() != 2 || !is_known(text) || unescaped(words[1]).size() != 1) return {};
    if (words[0] == "-d") return without(text, unescaped(words[1]));
    if (unescaped(words[0]).size() != 1) return {};
    std::ranges::replace(text, unescaped(words[0])[0], unescaped(words[1])[0]);
    return text;
}

/// The tools that read lines from files or from their input.
Printed filter_output(const std::string& name, Operands words, std::string text, const ShellVariables& variables) {
    std::string flags;
    std::vector<std::string> files;
    for (const auto& word : words)
        if (word.starts_with('-') || flags == "-n")
            flags += word;
        else
            files.push_back(word);
    if (!files.empty()) text.clear();
    for (const auto& path : files) {
        if (variables.file(path) == nullptr) return {};
        text += *variables.file(path);
    }
    if (name == "cat" && flags.empty()) return text;
    if (!has_known_shape(text)) return {};
    auto lines = split(text, '\n');
    if (!lines.empty() && lines.back().empty()) lines.pop_back();
    if (name == "wc" && (flags == "-l" || flags == "-w") && files.size() < 2) {
        auto count = std::ranges::count(text, '\n');
        std::ranges::replace_if(
            text, [](char c) { return c == '\n' || c == '\t'; }, ' ');
        if (flags == "-w") count = count_of(split_nonempty(text, ' '));
        return fmt::format("{}{}\n", count, files.empty() ? "" : " " + files[0]);
    }
    // A count with a sign of its own, as in `-n -1`, counts from the end.
    const auto count = whole_number(flags.substr(std::min<std::size_t>(flags.starts_with("-n") ? 2 : 1, flags.size())));
    if (name == "head" && count && files.size() < 2)
        return as_lines(std::span(lines).first(std::min(*count, count_of(lines))));
    if (name == "sort" && (flags.empty() || flags == "-u"))
        std::ranges::sort(lines);
    else if (name != "uniq" || !flags.empty())
        return {};
    if (name == "uniq" || flags == "-u") lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
    return as_lines(lines);
}

/// `awk '{print $1}'`, `awk -F, '{print NF}'` and `cut -d, -f2`, on one line.
Printed one_field(const std::string& name, Operands words, const std::string& input) {
    auto program = joined(words, "");
    char between = name == "awk" ? ' ' : '\t';
    if (program.size() > 2 && program.starts_with(name == "awk" ? "-F" : "-d")) {
        between = program[2];
        program.erase(0, 3);
    }
    program = without(program, " {};");
    const auto line = std::string_view(input).substr(0, input.find('\n'));
    if (!has_known_shape(input) || line.size() + 1 != input.size() || (name == "cut" && !holds(line, between)))
        return {};
    const auto fields = name == "awk" && between == ' ' ? split_nonempty(line, ' ') : split(line, between);
    if (program == "printNF") return fmt::format("{}\n", fields.size());
    const std::string_view start = name == "awk" ? "print$" : "-f";
    const int place = program.starts_with(start) ? whole_number(program.substr(start.size())).value_or(0) : 0;
    return place > 0 && place <= count_of(fields) ? Printed(fmt::format("{}\n", fields[place - 1])) : std::nullopt;
}

}  // namespace

std::optional<std::string> utility_output(std::span<const std::string> words, const std::string& input,
                                          ShellVariables& variables) {
    const auto name = words[0].substr(words[0].rfind('/') + 1);
    words = words.subspan(1);
    variables.spend(input.size());
    if (name == "echo") return echoed(words);
    if (name == "printf") return formatted(words, variables);
    if (name == "seq") return sequenced(words);
    if (name == "expr" && words.size() > 2) return reckoned(joined(words, " "), variables);
    if (name == "bc" && words.empty()) return reckoned(input, variables);
    if (name == "tr") return translated(words, input);
    if (name == "awk" || name == "cut") return one_field(name, words, input);
    if (name == "which" && words.size() == 1)
        return unknown_word(fmt::format("$(dirname $(which {}))", words[0])) + '/' + words[0];
    // With other options, `hostname` prints several names.
    if (name == "pwd" || (name == "hostname" && !holds(words, "-I") && !holds(words, "-A")))
        return unknown_word(fmt::format("$({}{}{})", name, words.empty() ? "" : " ", fmt::join(words, " "))) + '\n';
    if (name == "tee") {
        const bool has_options = std::ranges::any_of(words, [](auto& word) { return word.starts_with('-'); });
        for (const auto& path : words) variables.write_file(path, has_options ? unknown_text(path) : input);
        return input;
    }
    if (is_among(name, {"cat", "wc", "sort", "uniq", "head"})) return filter_output(name, words, input, variables);
    // These may change a file that the script wrote.
    if (is_among(name, {"sed", "perl", "cp", "mv", "patch"}))
        for (const auto& path : words)
            if (variables.file(path) != nullptr) variables.write_file(path, unknown_text(path));
    return {};
}

bool is_utility(std::string_view name) {
    static const auto names = [] {
        auto all = split(
            "activate alias amd-smi awk basename bc cat cd chgrp chmod chown clear clush cmake column conda "
            "conda-unpack cp curl "
            "cut "
            "date dcgmi deactivate df diff dirname disown dos2unix du echo egrep expr file find free getent gh git "
            "gpustat grep "
            "groups gunzip gzip hash head hostname ibstat id ifconfig ip jobs kill killall ldd less lfs limit ln "
            "logger "
            "ls lscpu lspci lstopo mail make mamba micromamba mkdir mktemp ml module mv nproc nvcc "
            "nvidia-cuda-mps-control nvidia-smi paste pip pip3 pkill popd printenv printf ps pushd pwd qdel qstat qsub "
            "readlink realpath rm rmdir rocm-smi rocminfo rsync sacct sbatch sbcast scancel scontrol scp sed seff seq "
            "sinfo sleep sort spack split squeue sstat stat sycl-ls sync tail tar tee top touch tr trap tree "
            "type "
            "ulimit umask unalias uname uniq unlimit unzip uptime virtualenv wait wandb wc wget whereis which whoami "
            "workon xpu-smi zip cc CC ftn gcc g++ gfortran hipcc icpx mpicc mpicxx mpif90",
            ' ');
        sort_unique(all);
        return all;
    }();
    return std::ranges::binary_search(names, name);
}

}  // namespace tilebind
