#pragma once

#include <string_view>
#include <vector>

#include "plan/gpu_choice.hpp"

namespace tilebind {

/// Lists of words are divided by spaces, and a word that ends in * stands for all that start so.
struct KnownProgram {
    enum class Meaning {
        threads,     ///< A count of threads or of workers.
        gpu_count,   ///< It picks among the first so many GPUs.
        gpu_factor,  ///< It uses as many GPUs as the product of these.
        gpu_digits,  ///< It picks among these GPUs, written as 023 or as 0,2,3.
        gpu_number,  ///< Every rank uses this GPU.
    };
    struct Argument {
        Meaning meaning;
        std::string_view flags;
        std::string_view keywords = {};  ///< If set, the value follows one of these, before the next flag.
        GpuChoice choice = GpuChoice::by_rank;
    };
    /// A rule that it follows on one machine alone.
    struct SiteRule {
        std::string_view variable;
        std::string_view value;
        GpuRule rule;
    };

    std::string_view name;
    std::string_view commands = {};       ///< File names or Python modules.
    std::string_view subcommands = {};    ///< If set, one of these must follow the command, unless that is a module.
    std::string_view own_arguments = {};  ///< These show it under any name.
    std::string_view imports = {};        ///< Modules that show it in a Python script.
    std::optional<GpuChoice> choice = {};
    std::vector<Argument> arguments = {};
    std::vector<SiteRule> site_rules = {};
    std::string_view always_counts_threads = {};  ///< Those of `commands` that do so without any argument.
    /// With one of these it pins its own threads, unless "off" or "auto" follows.
    std::string_view pinning_flags = {};
    bool counts_threads = false;
    bool starts_workers = false;
    bool needs_all_gpus = false;
};

const std::vector<KnownProgram>& known_programs();

}  // namespace tilebind
