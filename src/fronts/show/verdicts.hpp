#pragma once

#include "predict/line_verdict.hpp"
#include "running/launches.hpp"

// The audit's verdict on a launch line and on running processes, for people and as JSON.
namespace tilebind {

/// Equal verdicts are printed once. The picture goes before that on the foremost launch.
std::string script_verdict_text(const ScriptVerdict& script, const std::string& picture);
/// Each once, with its line if the script has several verdicts.
std::vector<std::string> script_notes(const ScriptVerdict& script);
/// The first with a finding, or else the first that could be judged.
const LineVerdict& foremost_launch(const ScriptVerdict& script);
std::string script_verdict_json(const ScriptVerdict& script);
std::string process_table(const RunningLaunch& launch);
std::string processes_json(const RunningLaunches& running);

}  // namespace tilebind
