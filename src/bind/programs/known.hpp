#pragma once

#include <string_view>
#include <vector>

#include "place/gpu_choice.hpp"

namespace tilebind {

/// A word that ends in * stands for all that start so.
using Patterns = std::vector<std::string_view>;

/// A program that its command line shows. It may keep its GPUs, its CPUs or its own thread count, and gains nothing.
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
        Patterns flags;
        Patterns keywords = {};  ///< If set, the value follows one of these, before the next flag.
        GpuChoice choice = GpuChoice::by_rank;
    };

    std::string_view name;
    Patterns commands = {};       ///< File names or Python modules.
    Patterns subcommands = {};    ///< If set, one of these must follow the command, unless that is a module.
    Patterns own_arguments = {};  ///< These show it under any name.
    std::optional<GpuChoice> choice = {};
    std::vector<Argument> arguments = {};
    Patterns always_counts_threads = {};  ///< Those of `commands` that do so without any argument.
    /// With one of these it pins its own threads, unless "off" or "auto" follows.
    Patterns pinning_flags = {};
    /// Without OMP_NUM_THREADS it sizes its threads by the machine's CPUs, so they would crowd a share.
    bool counts_machine = false;
};

const std::vector<KnownProgram>& known_programs();

}  // namespace tilebind
