#pragma once

#include <string>

#include "tilebind/plan.hpp"

// The exports that are shell code.
namespace tilebind {

std::string open_mpi_flags(const Node& node, const Plan& plan);
/// The commands that go in front of the program to apply a share's CPUs and memory.
std::string binder(const Share& share, bool with_cpus);

template <class Entry>
std::string per_rank(const Plan& plan, std::string_view separator, Entry entry) {
    std::string text;
    for (const auto& share : plan.ranks) text.append(share.rank > 0 ? separator : "").append(entry(share));
    return text;
}

}  // namespace tilebind
