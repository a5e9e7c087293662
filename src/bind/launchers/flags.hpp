#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/names.hpp"
#include "base/word.hpp"

namespace tilebind {

/// What a flag does, however its launcher spells it.
enum class Meaning {
    unrelated,
    unknown,
    interactive,
    release,  ///< Of the launcher, as the audit's --slurm gives it.
    // Counts.
    ranks,
    nodes,
    hosts,
    per_node,
    per_socket,
    per_gpu,
    // Resources.
    cpus_per_rank,
    cpus_per_gpu,
    threads_per_core,
    hint,
    exact,
    exclusive,
    oversubscribe,
    gpus,
    gpus_per_node,
    gres,
    gpus_per_rank,
    // Binding, which `tilebind run` takes over.
    depth,
    cpu_bind,
    bind_to,
    map_by,
    rank_by,
    distribution,
    gpu_bind,
    mem_bind,
    // Binding that is not predicted.
    other_cpus,
    other_gpus,
    other_launch,
    // NAME=VALUE for every rank, for those of one program, as Slurm's list; and a launcher's own settings.
    variable,
    own_variable,
    variables,
    setting,
};

struct FlagRow {
    Meaning meaning;
    int values;   ///< A flag that takes none may still have one after "=".
    Names names;  ///< Without dashes.
};

/// Variables, and names given to a flag such as --mca, that stand for a flag.
struct SettingRow {
    Meaning meaning;
    Names names;
};

/// How a launcher reads its flags.
struct FlagSyntax {
    std::span<const FlagRow> flags;
    std::span<const SettingRow> settings;
    std::size_t dashes = 2;  ///< Before a long name in its manual.
    bool is_getopt = false;  ///< One dash starts letters, and a long name may be cut short.
};

struct Flag {
    Meaning meaning = Meaning::unrelated;
    std::string name;
    Word value;                    ///< Two values are joined by "=".
    std::string typed;             ///< With its values; empty for a flag that a variable or another line stands for.
    bool is_foreign = false;       ///< The launcher takes this number of dashes, but its manual writes the other.
    std::vector<int> places = {};  ///< Those of its words, if it stands in a command of a script.
};

/// Reads the flag that `words` starts with, and drops its words. Empty, with nothing dropped, if the launcher lacks it.
std::optional<Flag> take_flag(const FlagSyntax& syntax, std::span<const Word>& words);
/// The same, but a long name must be whole. Letters that are run together, as in `-n8`, count only `as_letters`.
std::optional<Flag> take_unabbreviated_flag(const FlagSyntax& syntax, std::span<const Word>& words, bool as_letters);
/// What a variable or a setting of this name stands for.
Meaning meaning_of_setting(const FlagSyntax& syntax, std::string_view name);
/// A binding flag's value in lower case, without spaces and without `verbose,` and its like.
std::string bare_binding(std::string_view text);

}  // namespace tilebind
