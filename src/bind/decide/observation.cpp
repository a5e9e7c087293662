#include "decide/observation.hpp"

#include "base/text.hpp"

namespace tilebind {

Gathered gathered_from(std::vector<std::string> entries, int own_rank, double wait) {
    Bitmap absent;
    Bitmap present;
    for (int rank = 0; rank < count_of(entries); ++rank) {
        if (entries[rank].empty())
            absent.insert(rank);
        else
            present.insert(rank);
    }
    if (absent.empty()) return {std::move(entries)};
    return {std::move(entries),
            fmt::format("local rank{} {} did not come within {} s (--wait)", absent.size() > 1 ? "s" : "",
                        absent.list(), wait),
            present.first() == own_rank};
}

}  // namespace tilebind
