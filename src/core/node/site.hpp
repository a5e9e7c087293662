#pragma once

#include <optional>
#include <string_view>

#include "tilebind/environment.hpp"
#include "tilebind/node.hpp"

// The facts about a site that a model, a snapshot or the site's file may state.
namespace tilebind {

namespace site_key {
inline constexpr std::string_view known_by = "known-by";
inline constexpr std::string_view whole_nodes = "whole-nodes";
inline constexpr std::string_view shared_nodes = "shared-nodes";
inline constexpr std::string_view slurm_cpus = "slurm-cpus";
inline constexpr std::string_view slurm_cpu_bind = "slurm-cpu-bind";
inline constexpr std::string_view slurm_sockets = "slurm-sockets";
inline constexpr std::string_view mpibind = "mpibind";
inline constexpr std::string_view variables = "variables";
// A name follows each of these.
inline constexpr std::string_view module = "module.";
inline constexpr std::string_view script = "script.";
inline constexpr std::string_view gpu_order = "gpu-order.";
}  // namespace site_key

bool is_site_key(std::string_view key);
/// Throws for a value that its key does not take. A key of a later release passes.
void validate(const SiteFact& fact);
/// Empty if the site does not say.
std::string_view site_value(const SiteFacts& site, std::string_view key, std::string_view name = {});
/// The NAME=VALUE words of such a value.
Variables site_variables(std::string_view value);

}  // namespace tilebind
