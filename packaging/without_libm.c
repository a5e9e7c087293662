/* Loading libm takes a twentieth of a launch, so the portable command links it statically. The static floor(), which
 * libstdc++'s hash tables call, chooses its code by a symbol that only static programs have. With -ffast-math the
 * compiler writes this one out in place. */
__attribute__((visibility("hidden"))) double floor(double number) { return __builtin_floor(number); }
