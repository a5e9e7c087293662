// Decides which of the values around a script its verdict depends on, by judging it with and without each.
#include "predict/line_verdict.hpp"

#include <memory>

#include "base/text.hpp"
#include "node/site.hpp"
#include "predict/script_audit.hpp"

namespace tilebind {
namespace {

/// Each costs a pass over the script.
constexpr std::size_t most_tried_names = 32;

using Pass = std::unique_ptr<ScriptAudit>;
using Audit = std::function<Pass(ScriptInputs)>;

/// The job's own text may still be judged where a script that it calls cannot be followed.
Pass first_pass(const Audit& audit, std::vector<std::string>& notes) {
    auto pass = audit({});
    if (!pass->error() || pass->followed_files().empty()) return pass;
    notes.push_back(fmt::format("the scripts that the job calls are not followed: {}", pass->error().value_or("")));
    return audit({{}, {}, false});
}

/// The pass that has seen only those values of the caller's that change the verdict. Any other may be a secret.
Pass with_needed_values(const Audit& audit, Pass blind) {
    auto inputs = blind->inputs();
    Pass best;
    // A value may lead to a file or a branch that looks at further ones.
    for (const auto* last = blind.get(); !last->wanted().empty() && inputs.shown.size() < most_tried_names;
         last = best.get()) {
        inputs.shown.insert(last->wanted().begin(), last->wanted().end());
        best = audit(inputs);
    }
    if (!best || best->places_alike(*blind)) return blind;
    for (const auto& name : inputs.shown) {
        auto fewer = best->inputs();
        fewer.shown.erase(name);
        if (auto pass = audit(fewer); pass->places_alike(*best)) best = std::move(pass);
    }
    return best;
}

/// The names whose defaults in the script decide the verdict.
std::vector<std::string> deciding_defaults(const Audit& audit, const ScriptAudit& pass) {
    const auto decide = [&](std::set<std::string> names) {
        auto inputs = pass.inputs();
        inputs.doubted = std::move(names);
        return !audit(inputs)->places_alike(pass);
    };
    const auto all = pass.defaulted();
    if (all.empty() || !decide(all)) return {};
    if (all.size() == 1 || all.size() > most_tried_names) return {all.begin(), all.end()};
    return filtered(all, [&](const std::string& name) { return decide({name}); });
}

std::string note_on_defaults(std::vector<std::string> names) {
    constexpr std::size_t most_named = 8;
    const auto* more = names.size() > most_named ? " and others" : "";
    names.resize(std::min(names.size(), most_named));
    return printable(fmt::format("the script's own defaults are taken for ${}{}", fmt::join(names, ", $"), more));
}

bool cpu_unit_decides(Node node, const Environment& environment, const LineQuestion& question,
                      const ScriptAudit& pass) {
    node.site.push_back({std::string(site_key::slurm_cpus), "threads"});
    return !ScriptAudit(node, environment, question, pass.inputs()).finds_alike(pass);
}

constexpr const char* cpu_unit_note =
    "-c is taken to count whole cores, and the findings differ where it counts hardware threads; the site's file can "
    "say so with `slurm-cpus = threads`";

ScriptVerdict audit_flags(const Node& node, const Environment& environment, const LineQuestion& question) {
    LaunchJudge judge(node, environment, question);
    const auto& launch = judge.judge(nullptr);
    auto verdict = line_verdict(node, launch.verdict, launch.prediction.placements);
    if (launch.prediction.layout.guesses_cpu_unit)
        verdict.notes.emplace_back("-c is taken to count whole cores; otherwise add --hint=multithread");
    return {{verdict}, {}};
}

}  // namespace

ScriptVerdict audit_script(const Node& node, const Environment& environment, const LineQuestion& question) {
    if (!question.script) return audit_flags(node, environment, question);
    const Audit audit = [&](ScriptInputs inputs) {
        return std::make_unique<ScriptAudit>(node, environment, question, std::move(inputs));
    };
    std::vector<std::string> notes;
    const auto pass = with_needed_values(audit, first_pass(audit, notes));
    auto verdict = pass->verdict();
    if (const auto files = pass->followed_files(); !files.empty())
        notes.push_back(
            printable(fmt::format("the job is taken to use the {} in its script's folder", fmt::join(files, ", "))));
    if (const auto names = deciding_defaults(audit, *pass); !names.empty()) notes.push_back(note_on_defaults(names));
    if (pass->guesses_cpu_unit() && cpu_unit_decides(node, environment, question, *pass))
        notes.emplace_back(cpu_unit_note);
    append(verdict.notes, notes);
    return verdict;
}

}  // namespace tilebind
