#pragma once

#include "predict/line_verdict.hpp"
#include "running/launches.hpp"

// The audit's verdict on a launch line and on running processes, for people and as JSON.
namespace tilebind {

std::string line_verdict_text(const LineVerdict& verdict);
/// The first with a finding, or else the first that could be judged.
const LineVerdict& foremost_launch(const ScriptVerdict& script);
std::string script_verdict_json(const ScriptVerdict& script);
std::string process_table(const RunningLaunch& launch);
std::string processes_json(const RunningLaunches& running);

}  // namespace tilebind
