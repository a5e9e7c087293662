#include "plugin/own_binding.hpp"

#include "base/text.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

struct Binder {
    std::string_view name;
    Names queries = {};  ///< First arguments with which it only shows a binding.
};

const Table<Binder> binders{
    {"taskset", {"-p", "-cp", "-pc", "-c-p", "--pid"}},
    {"numactl", {"-s", "--show", "-H", "--hardware"}},
    {"hwloc-bind", {"--get", "-e", "--get-last-cpu-location"}},
    {"tilebind", {"report", "explain", "ls", "ps", "plan", "audit", "check", "info", "name", "snapshot", "--version"}},
    {"tilebind.torch"},
    {"tilebind.bind"},
    {"mpibind"},
    {"likwid-pin"}};

bool runs_binder(std::string_view line) {
    const auto spaced = substituted(line, "\t;&|()`'\"", ' ');
    const auto words = split_nonempty(spaced, ' ');
    for (std::size_t at = 0; at < words.size(); ++at) {
        const auto next = [&](std::size_t step) { return at + step < words.size() ? words[at + step] : ""; };
        for (const auto& binder : binders)
            if (words[at].substr(words[at].rfind('/') + 1) == binder.name &&
                (next(1).empty() || (!is_among(next(1), binder.queries) &&
                                     !is_among(fmt::format("{}{}", next(1), next(2)), binder.queries))))
                return true;
    }
    return false;
}

/// As a shell writes it, or Python with os.environ. `echo NAME=$NAME` only shows the value.
bool assigns(std::string_view line, std::string_view name) {
    const auto at = line.find(name);
    if (at == std::string_view::npos) return false;
    const auto rest = without(line.substr(at + name.size()), " \"']${");
    return rest.starts_with('=') && !rest.starts_with("==") && !std::string_view(rest).substr(1).starts_with(name);
}

}  // namespace

bool text_binds(std::string_view text) {
    constexpr std::array masks{variable::cuda_mask, variable::rocr_mask, variable::hip_mask, variable::ze_mask,
                               variable::selector};
    return std::ranges::any_of(split(text, '\n'), [&](std::string_view line) {
        return !trim(line).starts_with('#') &&
               (runs_binder(line) || std::ranges::any_of(masks, [&](const char* name) { return assigns(line, name); }));
    });
}

bool variables_bind(const Environment& environment) {
    return environment.has("GOMP_CPU_AFFINITY") || holds(environment.get("OMP_PLACES").value_or(""), '{') ||
           environment.get("KMP_AFFINITY").value_or("").find("proclist") != std::string_view::npos;
}

}  // namespace tilebind
