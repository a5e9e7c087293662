#pragma once

#include <span>
#include <string>
#include <vector>

// `python -m tilebind.torch` and `tilebind-python`, which the audit predicts too.
namespace tilebind {

struct TorchWorkerLine {
    std::vector<std::string> options;  ///< For `run`.
    std::vector<std::string> script;   ///< For Python: the script or `-m MODULE`, and its arguments.
};

/// Sorts the words that follow `-m tilebind.torch`.
TorchWorkerLine torch_worker_line(std::span<const std::string> words);

}  // namespace tilebind
