#pragma once

#include <exception>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "tilebind.h"

namespace tilebind::c_api {

/// Records the exception in flight as this thread's last error.
tilebind_status caught() noexcept;

/// Runs `work`, which may throw, and stores what it returns.
template <class Result, class Work>
tilebind_status produce(Result* result, Work work) noexcept {
    try {
        if (result == nullptr) refuse("the pointer for the result is NULL");
        *result = work();
        return TILEBIND_OK;
    } catch (...) {
        return caught();
    }
}

tilebind_status perform(auto work) noexcept {
    bool done = false;
    return produce(&done, [&] {
        work();
        return true;
    });
}

template <class Handle>
Handle& required(Handle* handle, std::string_view what) {
    if (handle == nullptr) refuse("the {} is NULL", what);
    return *handle;
}

inline std::string_view required_text(const char* text, std::string_view what) { return &required(text, what); }
inline std::string_view optional_text(const char* text) { return text != nullptr ? text : ""; }

template <class Item>
const Item* item_at(const std::vector<Item>& items, int index) {
    return index >= 0 && index < count_of(items) ? &items[index] : nullptr;
}

inline const char* text_at(const std::vector<std::string>& texts, int index) {
    const auto* text = item_at(texts, index);
    return text != nullptr ? text->c_str() : nullptr;
}

}  // namespace tilebind::c_api
