#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tilebind/node.hpp"

// The output of `nvidia-smi topo -m`.
namespace tilebind {

struct NvidiaTable {
    /// What lies between two devices, nearest first. NVLinks hide the PCIe path.
    enum class Path { self, one_bridge, several_bridges, host_bridge, numa_node, machine, nvlink };

    struct Cell {
        Path path = Path::machine;
        int nvlinks = 0;

        bool operator==(const Cell&) const = default;
    };

    struct Row {
        std::size_t line = 0;
        std::vector<Cell> cells;  ///< One for each GPU, then each NIC.
        CpuSet cpus;              ///< Empty if blank.
        std::optional<int> numa;
    };

    std::vector<Row> gpus;
    std::vector<std::string> nics;  ///< Their devices, or "NIC0" where the legend is missing.
};

/// Whether the text is meant as such a table, sound or not.
bool is_nvidia_table(std::string_view text);
/// Errors name the line.
NvidiaTable parse_nvidia_table(std::string_view text);
/// `what` names the source in errors.
Node from_nvidia_table(std::string_view text, std::string_view what);

}  // namespace tilebind
