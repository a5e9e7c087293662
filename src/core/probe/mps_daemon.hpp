#pragma once

#include <sys/types.h>

#include "tilebind/environment.hpp"

namespace tilebind {

inline constexpr const char* mps_control = "nvidia-cuda-mps-control";
inline constexpr const char* mps_pipe_variable = "CUDA_MPS_PIPE_DIRECTORY";

/// The control daemon of NVIDIA's Multi-Process Service.
struct MpsDaemon {
    std::string folder;
    pid_t pid = 0;  ///< 0 in another pid namespace.
    /// Those that it started with. Empty where they cannot be read, as another user's cannot.
    std::optional<Environment> variables = {};
};

/// The one that a CUDA program with this environment would become a client of, if it is this user's or root's.
std::optional<MpsDaemon> find_mps_daemon(const Environment& environment);

}  // namespace tilebind
