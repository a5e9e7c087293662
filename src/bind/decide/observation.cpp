#include "decide/observation.hpp"

#include "base/text.hpp"

namespace tilebind {

Gathered gathered_from(std::vector<std::string> entries, int own_rank, double wait) {
    Bitmap absent;
    Bitmap present;
    for (int rank = 0; rank < count_of(entries); ++rank) (entries[rank].empty() ? absent : present).insert(rank);
    if (absent.empty()) return {std::move(entries)};
    return {std::move(entries),
            fmt::format("local rank{} {} did not come within {} s (--wait)", absent.size() > 1 ? "s" : "",
                        absent.list(), wait),
            present.first() == own_rank};
}

std::string_view program_name(const std::vector<std::string>& program) {
    const bool is_module = program.size() > 2 && program[1] == "-m" && program[0].find("python") != std::string::npos;
    return program.empty() ? std::string_view() : program[is_module ? 2 : 0];
}

}  // namespace tilebind
