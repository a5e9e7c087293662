#pragma once

#include <string>
#include <string_view>
#include <vector>

struct hwloc_bitmap_s;

#pragma GCC visibility push(default)
namespace tilebind {

/// A finite set of CPU or NUMA node numbers: an hwloc bitmap with value semantics.
class Bitmap {
  public:
    Bitmap() = default;
    explicit Bitmap(const hwloc_bitmap_s* bits);
    Bitmap(const Bitmap& other);
    Bitmap(Bitmap&& other) noexcept;
    Bitmap& operator=(Bitmap other) noexcept;
    ~Bitmap();

    /// Reads a list such as "1-8, 12". `what` names its source in the error.
    static Bitmap parse(std::string_view list, std::string_view what = "CPU list");
    /// Reads a hexadecimal mask such as "0xfe00".
    static Bitmap parse_mask(std::string_view mask, std::string_view what = "CPU mask");
    static Bitmap from_words(const std::vector<unsigned long>& words);

    void insert(int number);
    [[nodiscard]] bool empty() const;
    [[nodiscard]] int size() const;
    /// The lowest member, the lowest one above `previous`, and the highest; -1 when there is none.
    [[nodiscard]] int first() const;
    [[nodiscard]] int next(int previous) const;
    [[nodiscard]] int last() const;
    [[nodiscard]] bool contains(int number) const;
    [[nodiscard]] bool contains(const Bitmap& other) const;
    [[nodiscard]] bool intersects(const Bitmap& other) const;

    [[nodiscard]] std::vector<int> members() const;
    [[nodiscard]] std::string list() const;
    [[nodiscard]] std::string mask() const;
    /// The kernel's layout, as its affinity calls take it.
    [[nodiscard]] std::vector<unsigned long> words() const;

    Bitmap& operator|=(const Bitmap& other);
    Bitmap& operator&=(const Bitmap& other);
    Bitmap& operator-=(const Bitmap& other);
    bool operator==(const Bitmap& other) const;

  private:
    [[nodiscard]] const hwloc_bitmap_s* view() const;
    hwloc_bitmap_s* edit();

    hwloc_bitmap_s* bits_ = nullptr;  // Allocated on the first write.
};

inline Bitmap operator|(Bitmap left, const Bitmap& right) {
    left |= right;
    return left;
}

inline Bitmap operator&(Bitmap left, const Bitmap& right) {
    left &= right;
    return left;
}

inline Bitmap operator-(Bitmap left, const Bitmap& right) {
    left -= right;
    return left;
}

using CpuSet = Bitmap;

}  // namespace tilebind
#pragma GCC visibility pop
