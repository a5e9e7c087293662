/* Loading libm takes a twentieth of a launch, so the portable command links it statically. The static floor(), which
 * libstdc++'s hash tables call, chooses its code by a symbol that only static programs have, so this one stands in. */
__attribute__((visibility("hidden"))) double floor(double number) {
    const double all_whole_from = 0x1p52;
    if (number > -all_whole_from && number < all_whole_from) {
        const double whole = (double)(long long)number;
        return whole > number ? whole - 1 : whole;
    }
    return number;
}
