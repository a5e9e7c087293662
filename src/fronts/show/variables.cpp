#include "show/variables.hpp"

#include "base/text.hpp"

namespace tilebind {

Variables common_variables(const std::vector<Share>& shares) {
    auto common = shares.front().env;
    for (const auto& share : shares) std::erase_if(common, [&](const auto& entry) { return !holds(share.env, entry); });
    return common;
}

Variables own_variables(const Share& share, const Variables& common) {
    return filtered(share.env, [&](const auto& entry) { return !holds(common, entry); });
}

std::string shell_assignments(const Variables& variables) {
    return joined(variables, " ", [](const auto& entry) { return entry.first + '=' + shell_word(entry.second); });
}

}  // namespace tilebind
