#include "launchers/launchers.hpp"

#include "base/text.hpp"

namespace tilebind {

const std::vector<Launcher>& launchers() {
    static const std::vector<Launcher> table{torchrun_launcher, deepspeed_launcher, horovod_launcher, open_mpi_launcher,
                                             hydra_launcher,    mvapich2_launcher,  mvapich_launcher, pals_launcher,
                                             pals_pmi_launcher, jsrun_launcher,     parsl_launcher,   flux_launcher,
                                             slurm_launcher,    script_launcher};
    return table;
}

bool Sign::shows_in(const Environment& environment) const {
    const auto value = name.empty() ? "" : environment.get(name).value_or("");
    if (value.empty()) return false;
    switch (test) {
        case Test::is_set: return true;
        case Test::contains: return has_text(value, text);
        case Test::lacks: return !has_text(value, text);
        case Test::is_above_one: return whole_number(value).value_or(0) > 1;
    }
    return false;
}

bool is_launcher_daemon(std::string_view program) {
    const auto name = program.substr(program.rfind('/') + 1);
    return !name.empty() && std::ranges::any_of(launchers(), [&](const Launcher& launcher) {
        return is_among(name, launcher.processes.daemons) || is_among(name, launcher.processes.node_commands);
    });
}

bool is_launcher_command(std::string_view program) {
    const auto file = program.substr(program.rfind('/') + 1);
    // Distributions add a suffix, as in mpiexec.mpich.
    const auto name = file.starts_with("mpi") ? file.substr(0, file.find('.')) : file;
    return !name.empty() && std::ranges::any_of(launchers(), [&](const Launcher& launcher) {
        return is_among(name, launcher.processes.commands);
    });
}

}  // namespace tilebind
