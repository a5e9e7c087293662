#pragma once

#include "audit/line_verdict.hpp"

// The audit's verdict on a launch line, for people and as JSON.
namespace tilebind {

std::string line_verdict_text(const LineVerdict& verdict);
std::string line_verdict_json(const LineVerdict& verdict);

}  // namespace tilebind
