#pragma once

// What is done with lists all over the project. Clang 14 cannot compile libstdc++ 12's views, so these make vectors.

#include <algorithm>
#include <functional>
#include <iterator>
#include <map>
#include <type_traits>
#include <utility>
#include <vector>

namespace tilebind {

template <class Range>
int count_of(const Range& range) {
    return static_cast<int>(std::size(range));
}

template <class Range, class Value>
bool holds(const Range& range, const Value& value) {
    return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

/// Whether `key`, a function or a member, gives the value for some item.
template <class Range, class Value, class Key>
bool holds(const Range& range, const Value& value, Key key) {
    return std::ranges::any_of(range, [&](const auto& item) { return std::invoke(key, item) == value; });
}

/// The range's size if it lacks the value.
template <class Range, class Value>
int index_of(const Range& range, const Value& value) {
    return static_cast<int>(std::ranges::find(range, value) - std::begin(range));
}

/// The first item that passes, or null.
template <class Range, class Test>
auto* first_where(Range& range, Test test) {
    const auto found = std::ranges::find_if(range, test);
    return found != std::end(range) ? &*found : nullptr;
}

template <class Range, class Test>
auto filtered(const Range& range, Test test) {
    std::vector<std::ranges::range_value_t<Range>> passed;
    std::ranges::copy_if(range, std::back_inserter(passed), test);
    return passed;
}

/// What `make`, a function or a member, gives for each item in turn.
template <class Range, class Make>
auto transformed(const Range& range, Make make) {
    std::vector<std::decay_t<std::invoke_result_t<Make&, decltype(*std::begin(range))>>> results;
    results.reserve(std::size(range));
    for (const auto& item : range) results.push_back(std::invoke(make, item));
    return results;
}

/// The items that share the least key.
template <class Range, class Key>
auto all_least(const Range& range, Key key) {
    std::map<decltype(key(*std::begin(range))), std::vector<std::ranges::range_value_t<Range>>> by_key;
    for (const auto& item : range) by_key[key(item)].push_back(item);
    return by_key.empty() ? std::vector<std::ranges::range_value_t<Range>>{} : by_key.begin()->second;
}

/// The numbers below `count` that pass.
template <class Test>
std::vector<int> indices_where(std::size_t count, Test test) {
    std::vector<int> indices;
    for (int index = 0; index < static_cast<int>(count); ++index)
        if (test(index)) indices.push_back(index);
    return indices;
}

inline std::vector<int> indices_below(std::size_t count) {
    return indices_where(count, [](int) { return true; });
}

template <class Item, class Range>
void append(std::vector<Item>& items, const Range& more) {
    items.insert(items.end(), std::begin(more), std::end(more));
}

/// The lists that `make` gives for the items, one after the other.
template <class Range, class Make>
auto concatenated(const Range& range, Make make) {
    std::decay_t<std::invoke_result_t<Make&, decltype(*std::begin(range))>> all;
    for (const auto& item : range) append(all, std::invoke(make, item));
    return all;
}

template <class Item, class Value>
void add_once(std::vector<Item>& items, Value&& value) {
    if (!holds(items, value)) items.emplace_back(std::forward<Value>(value));
}

/// Of the sets that `set_of` gives for the items.
template <class Range, class Set = std::identity>
auto union_of(const Range& range, Set set_of = {}) {
    std::decay_t<std::invoke_result_t<Set&, decltype(*std::begin(range))>> all;
    for (const auto& item : range) all |= std::invoke(set_of, item);
    return all;
}

template <class Value>
void sort_unique(std::vector<Value>& values) {
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
}

}  // namespace tilebind
