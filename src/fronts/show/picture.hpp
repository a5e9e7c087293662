#pragma once

#include <string>
#include <vector>

#include "tilebind/audit.hpp"

namespace tilebind {

/// A core, device or NIC, with the ranks that use it.
struct Cell {
    std::string label;
    std::vector<int> ranks;
    int colour = -1;  ///< Its first rank's place on the node; -1 if unused.
    int group = 0;    ///< Neighbours of one cache or card share it.
    bool reserved = false;
    bool faulty = false;
};

struct CellRow {
    std::string heading;  ///< "gpus", "nics", "memory" "switch 1" or "bridge 2".
    std::vector<Cell> cells;
};

/// A NUMA node with what hangs on it, or what is equally near to several.
struct Section {
    std::string heading;
    std::vector<Cell> cores;
    std::vector<CellRow> rows;
};

struct Picture {
    std::string title;
    std::vector<Section> sections;
    std::vector<std::string> faults;
};

Picture picture_of(const Node& node, std::string title, const std::vector<Placement>& placements,
                   const std::vector<Finding>& findings);
/// Draws the shares as they are planned, which spares working out what each rank would see.
Picture picture_of(const Node& node, std::string title, const Environment& environment, const Plan& plan);
/// "0-3,7"; empty without ranks.
std::string rank_list(const Cell& cell);
/// A light colour as 0xRRGGBB, on which black text reads well.
unsigned rank_colour(int colour);

std::string terminal_picture(const Picture& picture, bool colour);
std::string svg_picture(const Picture& picture);

}  // namespace tilebind
