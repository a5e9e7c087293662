#pragma once

#include <string>
#include <vector>

#include "tilebind/audit.hpp"
#include "tilebind/explain.hpp"
#include "tilebind/health.hpp"
#include "tilebind/live.hpp"
#include "tilebind/names.hpp"
#include "tilebind/settings.hpp"

// The `--json` output of each command. Its keys are a promise to programs: add, never rename.
namespace tilebind {

std::string plan_json(const Node& node, const Plan& plan);
std::string share_json(const Node& node, const Share& share);
std::string export_json(const Node& node, const Plan& plan, std::string_view launcher, const std::string& text);
std::string view_json(const Node& node, const View& view);
std::string device_json(const Node& node, const View& view, const Device& device);
std::string name_json(const Node& node, const View& view, DeviceId device, const std::vector<Name>& spelled,
                      const Variables& isolating);
std::string explanation_json(const Explanation& explanation, const std::vector<Setting>& settings);
std::string verdict_json(const JobVerdict& verdict);
std::string health_json(const Health& health);
std::string info_json(const DeviceInfo& info);
std::string comparison_json(const Node& node, const View& predicted, const LiveView& live,
                            const std::vector<std::string>& differences);

/// With U+FFFD in place of bytes that are no UTF-8.
std::string valid_utf8(const std::string& text);

}  // namespace tilebind
