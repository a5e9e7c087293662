#include "tilebind/bitmap.hpp"

#include <hwloc.h>

#include <cstdlib>
#include <memory>
#include <new>
#include <utility>

#include "base/text.hpp"
#include "tilebind/limits.hpp"

namespace tilebind {
namespace {

std::string print_bitmap(int (*print)(char**, hwloc_const_bitmap_t), hwloc_const_bitmap_t bits) {
    char* text = nullptr;
    if (print(&text, bits) < 0) throw std::bad_alloc();
    return std::unique_ptr<char, void (*)(void*)>(text, std::free).get();
}

}  // namespace

Bitmap::Bitmap(const hwloc_bitmap_s* bits) {
    if (bits != nullptr) hwloc_bitmap_copy(edit(), bits);
}

Bitmap::Bitmap(const Bitmap& other) : Bitmap(other.bits_) {}
Bitmap::Bitmap(Bitmap&& other) noexcept : bits_(std::exchange(other.bits_, nullptr)) {}
Bitmap::~Bitmap() { hwloc_bitmap_free(bits_); }

Bitmap& Bitmap::operator=(Bitmap other) noexcept {
    std::swap(bits_, other.bits_);
    return *this;
}

const hwloc_bitmap_s* Bitmap::view() const {
    static const hwloc_bitmap_s* const nothing = hwloc_bitmap_alloc();
    return bits_ != nullptr ? bits_ : nothing;
}

hwloc_bitmap_s* Bitmap::edit() {
    if (bits_ == nullptr) bits_ = hwloc_bitmap_alloc();
    if (bits_ == nullptr) throw std::bad_alloc();
    return bits_;
}

// hwloc's own reader takes open ranges, octal and any size, and does not say what it disliked.
Bitmap Bitmap::parse(std::string_view list, std::string_view what) {
    Bitmap result;
    for (const auto entry : split(list, ',')) {
        if (trim(entry).empty()) continue;
        const auto ends = split(entry, '-');
        const auto from = trim(ends.front());
        const auto to = trim(ends.back());
        if (ends.size() > 2 || !all_digits(from) || !all_digits(to))
            refuse("{} {}: {} is not a number or a range; write one list such as 0,4-7", what, shown(list),
                   shown(entry));
        const int first = whole_number(from).value_or(limits::cpus);
        const int last = whole_number(to).value_or(limits::cpus);
        if (std::max(first, last) >= limits::cpus)
            refuse("{} {}: {} is past the limit; numbers go up to {}", what, shown(list), shown(entry),
                   limits::cpus - 1);
        if (first > last) refuse("{} {}: {} runs backwards; write {}-{}", what, shown(list), shown(entry), last, first);
        hwloc_bitmap_set_range(result.edit(), first, last);
    }
    return result;
}

Bitmap Bitmap::parse_mask(std::string_view mask, std::string_view what) {
    auto digits = lower(trim(mask));
    if (digits.starts_with("0x")) digits.erase(0, 2);
    Bitmap result;
    if (digits.empty() || digits.size() * 4 > limits::cpus ||
        digits.find_first_not_of("0123456789abcdef") != std::string::npos ||
        hwloc_bitmap_taskset_sscanf(result.edit(), ("0x" + digits).c_str()) != 0)
        refuse("{} {} is not a hexadecimal mask of at most {} CPUs; write it as 0xff00", what, shown(mask),
               limits::cpus);
    return result;
}

Bitmap Bitmap::from_words(const std::vector<unsigned long>& words) {
    Bitmap result;
    auto count = words.size();
    while (count > 0 && words[count - 1] == 0) --count;
    if (count > 0) hwloc_bitmap_from_ulongs(result.edit(), count, words.data());
    return result;
}

std::vector<unsigned long> Bitmap::words() const {
    std::vector<unsigned long> result(std::max(1, hwloc_bitmap_nr_ulongs(view())));
    hwloc_bitmap_to_ulongs(view(), result.size(), result.data());
    return result;
}

void Bitmap::insert(int number) { hwloc_bitmap_set(edit(), number); }
bool Bitmap::empty() const { return hwloc_bitmap_iszero(view()) != 0; }
int Bitmap::size() const { return hwloc_bitmap_weight(view()); }
int Bitmap::first() const { return hwloc_bitmap_first(view()); }
int Bitmap::next(int previous) const { return hwloc_bitmap_next(view(), previous); }
int Bitmap::last() const { return hwloc_bitmap_last(view()); }
bool Bitmap::contains(int number) const { return hwloc_bitmap_isset(view(), number) != 0; }
bool Bitmap::contains(const Bitmap& other) const { return hwloc_bitmap_isincluded(other.view(), view()) != 0; }
bool Bitmap::intersects(const Bitmap& other) const { return hwloc_bitmap_intersects(view(), other.view()) != 0; }
bool Bitmap::operator==(const Bitmap& other) const { return hwloc_bitmap_isequal(view(), other.view()) != 0; }
std::string Bitmap::list() const { return empty() ? "" : print_bitmap(hwloc_bitmap_list_asprintf, view()); }
std::string Bitmap::mask() const { return print_bitmap(hwloc_bitmap_taskset_asprintf, view()); }

std::vector<int> Bitmap::members() const {
    std::vector<int> result;
    for (int number = first(); number >= 0; number = next(number)) result.push_back(number);
    return result;
}

Bitmap& Bitmap::operator|=(const Bitmap& other) {
    auto* bits = edit();
    hwloc_bitmap_or(bits, bits, other.view());
    return *this;
}

Bitmap& Bitmap::operator&=(const Bitmap& other) {
    auto* bits = edit();
    hwloc_bitmap_and(bits, bits, other.view());
    return *this;
}

Bitmap& Bitmap::operator-=(const Bitmap& other) {
    auto* bits = edit();
    hwloc_bitmap_andnot(bits, bits, other.view());
    return *this;
}

}  // namespace tilebind
