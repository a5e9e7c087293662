#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace tilebind {

/// The spelling of each enumerator in options, JSON and variables; specialised beside each enumeration.
template <class Enum>
inline constexpr std::array<std::string_view, 0> enum_names{};

/// The value of such a specialisation.
template <class... Name>
constexpr std::array<std::string_view, sizeof...(Name)> name_list(const Name&... names) {
    return {names...};
}

template <class Enum>
constexpr std::string_view name_of(Enum value) {
    return enum_names<Enum>.at(static_cast<std::size_t>(value));
}

/// The enumerator spelled exactly `text`.
template <class Enum>
constexpr std::optional<Enum> enum_named(std::string_view text) {
    for (std::size_t i = 0; i < enum_names<Enum>.size(); ++i)
        if (enum_names<Enum>[i] == text) return static_cast<Enum>(i);
    return std::nullopt;
}

}  // namespace tilebind
