#include "predict/unknown_programs.hpp"

#include "base/text.hpp"
#include "predict/job_script.hpp"
#include "programs/programs.hpp"

namespace tilebind {
namespace {

bool name_has(const Word& word, Names parts) {
    const auto name = lower(base_name(word));
    return std::ranges::any_of(parts, [&](std::string_view part) { return name.find(part) != std::string::npos; });
}

bool sounds_like_binding(const Word& word) { return name_has(word, {"gpu", "affinity", "bind", "rank"}); }

/// Whether a Python program sets the affinity of a process.
bool calls_pinning_function(std::string_view python) {
    return std::ranges::any_of(split(python, '\n'), [](std::string_view line) {
        line = line.substr(0, line.find('#'));
        // Without an argument, psutil's function only reads.
        return has_text(line, "sched_setaffinity(") || has_text(line, "tilebind.bind(") ||
               (has_text(line, ".cpu_affinity(") && !has_text(line, ".cpu_affinity()"));
    });
}

}  // namespace

bool mentions_python(std::span<const Word> words) {
    return std::ranges::any_of(words, [](const Word& word) {
        return has_text(word.text, "python") || has_text(word.text, "pypy") || word.text.ends_with(".py");
    });
}

bool seems_launcher(std::span<const Word> words) {
    if (starts_launcher(words) || is_among(base_name(words[0]), {"hwloc-bind", "mpibind", "likwid-pin", "ssh", "pdsh"}))
        return true;
    for (const auto& word : words.subspan(1))
        for (const auto piece : split_nonempty(word.text, ' '))
            if (is_among(piece.substr(piece.rfind('/') + 1),
                         {"torchrun", "accelerate", "srun", "mpirun", "mpiexec", "torch.distributed.run", "bash"}))
                return true;
    return false;
}

bool counts_workers(std::span<const Word> words) {
    return std::ranges::any_of(words, [](const Word& word) {
        const auto flag = without(word.text.substr(0, word.text.find('=')), "-_");
        return word.text.starts_with("--") && is_among(flag, {"nproc", "nprocpernode", "numprocesses", "worldsize"});
    });
}

bool seems_script(std::span<const Word> words) {
    const auto name = base_name(words[0]);
    // An input file usually has an ending, and a program has none.
    const bool starts_program = words.size() > 1 && words[1].text.starts_with("./") && !holds(base_name(words[1]), '.');
    return name.ends_with(".sh") || name.ends_with(".bash") || name.starts_with("select_") ||
           name_has(words[0], {"wrapper"}) || (sounds_like_binding(words[0]) && starts_program);
}

bool may_start_another(std::span<const Word> words) {
    if (words.size() < 2 || mentions_python(words.first(1))) return false;
    const auto& next = words[1];
    const bool is_path = next.text.starts_with("./") || next.text.starts_with('/') || next.text.starts_with("../");
    const auto name = base_name(next);
    return name.starts_with("python") ||
           (is_path && (!holds(name, '.') || name.ends_with(".x") || name.ends_with(".exe")));
}

bool pins_itself(std::span<const Word> words, const ShellVariables& variables) {
    if (traits_of(transformed(words, &Word::text), {}).pins_itself) return true;
    const auto script = std::ranges::find_if(words, [](const Word& word) { return word.text.ends_with(".py"); });
    if (script == words.end()) return false;
    if (const auto* written = variables.file(script->value())) return calls_pinning_function(*written);
    return variables.saved != nullptr && calls_pinning_function(variables.saved->program(script->value()));
}

}  // namespace tilebind
