#include "tune/candidates.hpp"

#include "base/text.hpp"
#include "options/setting_syntax.hpp"

namespace tilebind {
namespace {

constexpr std::array candidate_table{
    Candidate{"num-threads=share", "threads"},
    Candidate{"num-threads=1", "threads"},
    Candidate{"mps", "MPS"},
    Candidate{"keep-heap", "heap"},
    Candidate{"share-cores", "cores"},
    Candidate{"no-share-cores", "cores"},
    Candidate{"keep-cpus", "cores"},
    Candidate{"smt", "hardware threads"},
    Candidate{"threads=close", "threads"},
    Candidate{"see=by-rank", "peers"},
    Candidate{"see=job", "peers"},
    Candidate{"mem=local", "memory"},
    Candidate{"mem=prefer-hbm", "memory"},
    Candidate{"mem=interleave", "memory"},
};

}  // namespace

const Candidate launcher_alone{"off", "everything"};

Candidates all_candidates() {
    return transformed(candidate_table, [](const Candidate& candidate) { return &candidate; });
}

Candidates worth_trying(const std::vector<SurveyAnswer>& answers) {
    std::vector<std::vector<std::string>> known_shares{transformed(answers, &SurveyAnswer::by_default)};
    Candidates candidates;
    for (std::size_t row = 0; row < candidate_table.size(); ++row) {
        const auto shares = transformed(answers, [&](const SurveyAnswer& answer) {
            return row < answer.by_option.size() ? answer.by_option[row] : answer.by_default;
        });
        if (holds(shares, cannot_be_met) || holds(known_shares, shares)) continue;
        known_shares.push_back(shares);
        candidates.push_back(&candidate_table[row]);
    }
    return candidates;
}

bool can_go_together(const Candidates& candidates) {
    Request request;
    std::vector<std::string_view> choices;
    for (const auto* candidate : candidates) {
        if (holds(choices, candidate->choice)) return false;
        choices.push_back(candidate->choice);
        const auto setting = parse_options(candidate->option).at(0);
        if (!set_if_consistent(request, setting.name, setting.value.value_or(""))) return false;
    }
    return true;
}

std::vector<std::string> options_in(const Candidates& candidates) {
    return transformed(candidates, [](const Candidate* candidate) { return std::string(candidate->option); });
}

std::string typed_text(const Candidates& candidates) {
    return joined(candidates, " ",
                  [](const Candidate* candidate) { return "--" + substituted(candidate->option, "=", ' '); });
}

}  // namespace tilebind
