// HPE's PALS.
#include <cstring>

#include "base/files.hpp"
#include "launchers/launchers.hpp"

namespace tilebind {
namespace {

/// With PMIx, as on Aurora, no variable has the number of ranks. The header of the file that PALS writes for its own
/// library has it, at the same place in all versions so far.
Variables read_application_file(const Environment& environment, const CommandRunner& /*run*/) {
    constexpr int newest_version = 5;
    constexpr std::size_t rank_count_offset = 80;
    constexpr std::size_t wanted_bytes = rank_count_offset + sizeof(int);
    const std::string path(environment.get("PALS_APINFO").value_or(""));
    if (environment.has("PMI_SIZE") || !is_regular_file(path)) return {};
    const auto header = read_start(path, wanted_bytes);
    if (header.size() < wanted_bytes) return {};
    const auto number_at = [&](std::size_t offset) {
        int number = 0;
        std::memcpy(&number, &header[offset], sizeof number);
        return number;
    };
    if (number_at(0) < 1 || number_at(0) > newest_version || number_at(rank_count_offset) < 1) return {};
    return {{launcher_answer::world_size, std::to_string(number_at(rank_count_offset))}};
}

}  // namespace

const Launcher pals_launcher{
    .name = "PALS",
    .rank = {.local = "PALS_LOCAL_RANKID",
             .local_size = "PALS_LOCAL_SIZE",
             .world = "PALS_RANKID",
             .world_size = "PMI_SIZE",
             .confirm = Confirm::unless_in_slurm_step,
             .signs = {"PALS_APID"},
             .size_rule = SizeRule::or_per_device,
             .other_size = "PMI_LOCAL_SIZE",
             .ask = read_application_file},
    .processes = {.commands = {"aprun"}, .daemons = {"palsd"}},
    .pins = {.job_cpus = CpuRule::cgroup, .may_be_default = may_make_any_pin},
    .launch = {.id = {"PALS_APID"}},
    .programs = {.hides_several = true},
};

const Launcher pals_pmi_launcher{
    .name = "PALS",
    .rank = {.local = "PMI_LOCAL_RANK",
             .local_size = "PMI_LOCAL_SIZE",
             .world = "PMI_RANK",
             .world_size = "PMI_SIZE",
             .confirm = Confirm::unless_in_slurm_step,
             .signs = {"PALS_APID"}},
    .processes = {.daemons = {"palsd"}},
    .pins = {.job_cpus = CpuRule::cgroup, .may_be_default = may_make_any_pin},
    .launch = {.id = {"PALS_APID"}},
    .programs = {.hides_several = true},
};

}  // namespace tilebind
