#pragma once

#include <cstddef>

/// Input past these sizes is refused before any memory is spent on it.
namespace tilebind::limits {

inline constexpr int cpus = 16384;  ///< CPU and NUMA node numbers stay below this.
inline constexpr int memories = 1024;
inline constexpr int cards = 256;
inline constexpr int parts_per_card = 64;
inline constexpr int devices = 1024;  ///< Tiles, partitions and whole cards of one node.
inline constexpr int nics = 1024;
inline constexpr int links = 262144;
inline constexpr int file_cpu_lists = 65536;
inline constexpr int xml_children = 2048;    ///< Of one object.
inline constexpr int file_values = 1048576;  ///< Numbers, texts, lists and objects of a snapshot.
inline constexpr int ranks_per_node = 8192;
inline constexpr int assignments = 262144;  ///< Ranks times devices per rank.
inline constexpr int ranks_per_job = 16'777'216;
inline constexpr int selector_entries = 1024;
inline constexpr int nesting = 64;
inline constexpr std::size_t file_bytes = std::size_t{16} << 20;
inline constexpr std::size_t line_bytes = std::size_t{1} << 20;

}  // namespace tilebind::limits
