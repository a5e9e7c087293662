#include "simulators/launch_line.hpp"

#include <cctype>

#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {

std::vector<const Flag*> LaunchLine::flags() const {
    std::vector<const Flag*> all;
    for (const auto& flag : defaults) all.push_back(&flag);
    for (const auto& part : parts)
        for (const auto& flag : part.flags) all.push_back(&flag);
    for (const auto& flag : overrides) all.push_back(&flag);
    return all;
}

const Flag* LaunchLine::find(Meaning meaning) const {
    const Flag* last = nullptr;
    for (const auto* flag : flags())
        if (flag->meaning == meaning) last = flag;
    return last;
}

bool LaunchLine::has_directives() const {
    return std::ranges::any_of(defaults, [](const Flag& flag) { return !flag.typed.empty(); });
}

bool LaunchLine::has_own(Meaning meaning) const {
    const auto* flag = find(meaning);
    return flag != nullptr && std::ranges::none_of(defaults, [&](const Flag& one) { return &one == flag; });
}

std::optional<std::string> LaunchLine::text(Meaning meaning) const {
    const auto* flag = find(meaning);
    return flag != nullptr ? std::optional(lower(trim(written_out(*flag)))) : std::nullopt;
}

std::optional<int> LaunchLine::count(Meaning meaning) const {
    const auto* flag = find(meaning);
    if (flag == nullptr) return std::nullopt;
    const auto whole = written_out(*flag);
    std::string_view value = whole;
    // A GPU count may name a type first, and a range of nodes starts with the least.
    const bool of_gpus = meaning >= Meaning::gpus && meaning <= Meaning::gpus_per_rank;
    if (of_gpus) value.remove_prefix(value.rfind(':') + 1);
    if (meaning == Meaning::nodes) value = value.substr(0, value.find('-', 1));
    const bool job_wide = meaning == Meaning::ranks || meaning == Meaning::nodes || meaning == Meaning::gpus;
    return number_in(value, of_gpus ? 0 : 1, job_wide ? limits::ranks_per_job : limits::cpus, printable(flag->name));
}

std::optional<int> LaunchLine::written_count(Meaning meaning) const {
    return has(meaning) && find(meaning)->value.unexpanded.empty() ? count(meaning) : std::nullopt;
}

int ranks_of_part(const LinePart& part) {
    int ranks = 1;
    for (const auto& flag : part.flags)
        if (flag.meaning == Meaning::ranks) ranks = number_in(written_out(flag), 1, limits::ranks_per_job, "-n");
    return ranks;
}

void refuse_unexpanded(std::string_view variable, std::string_view where) {
    throw UnknownValue(fmt::format(
        "the verdict needs the value of {} ({}), which the text does not tell; write the value in its place",
        printable(variable), printable(where)));
}

std::string written_out(const Flag& flag) {
    if (!flag.value.unexpanded.empty()) refuse_unexpanded(flag.value.unexpanded, "in " + flag.name);
    return flag.value.text;
}

bool is_no_binding(const Flag& flag) { return is_among(bare_binding(flag.value.text), {"none", "no", "off"}); }

bool is_assignment(const Word& word) {
    const auto equals = word.text.find('=');
    const auto in_name = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    return equals != std::string::npos && equals > 0 &&
           std::all_of(word.text.begin(), word.text.begin() + static_cast<int>(equals), in_name);
}

std::string_view base_name(const Word& word) { return std::string_view(word.text).substr(word.text.rfind('/') + 1); }

}  // namespace tilebind
