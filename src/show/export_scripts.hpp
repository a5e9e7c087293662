#pragma once

#include <string>

#include "tilebind/plan.hpp"

// The exports that are shell code.
namespace tilebind {

std::string open_mpi_flags(const Node& node, const Plan& plan);
std::string wrapper_script(const Node& node, const Plan& plan);

template <class Entry>
std::string per_rank(const Plan& plan, std::string_view separator, Entry entry) {
    std::string text;
    for (const auto& share : plan.ranks) text.append(share.rank > 0 ? separator : "").append(entry(share));
    return text;
}

}  // namespace tilebind
