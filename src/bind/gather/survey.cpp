#include "gather/survey.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/checksum.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "decide/trial.hpp"
#include "node/device_names.hpp"
#include "plan/variables.hpp"
#include "view/runtimes.hpp"

namespace tilebind {
namespace {

constexpr std::string_view answer_prefix = "tilebind: for tune: ";

/// Empty where the policy cannot put a page anywhere else than it would lie without one.
std::string memory_effect(const Node& node, const Share& share) {
    if (!share.binds_memory() || node.allowed_memory.size() < 2) return "";
    const bool interleaves = share.memory_policy == MemoryPolicy::interleave && share.memory.size() > 1;
    return share.memory.list() + (interleaves ? " in turn" : "");
}

bool can_start_mps(const Call& call) {
    return call.purpose == Purpose::execute &&
           std::ranges::any_of(places_on_path(mps_control, call.environment.get("PATH").value_or("")), exists);
}

std::string fingerprint(const Node& node, const Call& call, const Assignment& assignment) {
    const auto binding = resolve(assignment);
    auto environment = call.environment.with(binding.set);
    for (const auto& name : binding.unset) environment.unset(name);
    const auto& share = assignment.share;
    auto facts = fmt::format("{};{};{};{}", share.cpus.list(), joined_names(share.devices), memory_effect(node, share),
                             assignment.mps.has_value());
    for (const auto& device : view(node, environment).devices) facts += ' ' + device.name;
    for (const auto& row : binding_variables())
        if ((row.subject & (affects::threads | affects::memory)) != 0)
            facts += fmt::format(";{}", environment.get(row.name).value_or(""));
    return fmt::format("{:x}", checksum(facts));
}

std::string fingerprint_with(const Node& node, Call call, std::string_view option, const WhatIf& what_if) try {
    if (auto asked = with_trial_option(call.asked, option)) call.asked = std::move(*asked);
    const auto assignment = what_if(call);
    if (assignment.mps && !can_start_mps(call)) return std::string(cannot_be_met);
    return fingerprint(node, call, assignment);
} catch (const Error&) {
    return std::string(cannot_be_met);
}

}  // namespace

void answer_survey(const Node& node, const Call& call, const Assignment& assignment, const WhatIf& what_if) {
    const auto order = trial_in(call.environment);
    if (!order || order->survey.empty() || call.purpose == Purpose::dry_run) return;
    const auto by_default = fingerprint(node, call, assignment);
    const auto by_option = transformed(order->survey, [&](const std::string& option) {
        return what_if ? fingerprint_with(node, call, option, what_if) : by_default;
    });
    const auto host = substituted(printable(host_name()), " /", '_');
    const auto line = fmt::format("{}{} {} {} {}\n", answer_prefix, host, assignment.rank.world_size.value_or(0),
                                  by_default, fmt::join(by_option, " "));
    // Appending to one file would lose lines on a shared file system.
    auto path = fmt::format("{}/{}-XXXXXX", order->folder, host);
    const Descriptor file(mkostemp(path.data(), O_CLOEXEC));
    if (!file || !append_within_limit(file, line)) write_all(STDERR_FILENO, line);
}

std::optional<SurveyAnswer> parse_survey_answer(std::string_view line) {
    const auto start = line.find(answer_prefix);
    if (start == std::string_view::npos) return std::nullopt;
    const auto words = split_nonempty(trim(line.substr(start + answer_prefix.size())), ' ');
    if (words.size() < 3) return std::nullopt;
    return SurveyAnswer{std::string(words[0]),
                        whole_number(words[1]).value_or(0),
                        std::string(words[2]),
                        {words.begin() + 3, words.end()}};
}

}  // namespace tilebind
