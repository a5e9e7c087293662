#pragma once

#include <cstdint>
#include <string_view>

namespace tilebind {

/// FNV-1a. Stored report lines carry it, so it cannot be std::hash, which may differ between builds.
constexpr std::uint64_t checksum(std::string_view text, std::uint64_t state = 0xcbf29ce484222325) {
    for (const char c : text) state = (state ^ static_cast<unsigned char>(c)) * 0x100000001b3;
    return state;
}

}  // namespace tilebind
