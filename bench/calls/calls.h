/* Times calls for bench_calls.py, in C and C++. Each prints its name and its nanoseconds of CPU time. */
#ifndef CALLS_H
#define CALLS_H

#include <stdio.h>
#include <time.h>

static double cpu_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

#define TIME_ONCE(name, ...)                                   \
    {                                                          \
        const double start = cpu_nanoseconds();                \
        __VA_ARGS__;                                           \
        printf("%s\t%.1f\n", name, cpu_nanoseconds() - start); \
    }

/* Doubles the rounds until they take 5 ms. */
#define TIME_EACH(name, ...)                                \
    for (long rounds = 1;; rounds *= 2) {                   \
        const double start = cpu_nanoseconds();             \
        for (long round = 0; round < rounds; ++round) {     \
            __VA_ARGS__;                                    \
        }                                                   \
        const double spent = cpu_nanoseconds() - start;     \
        if (spent < 5e6 || rounds == 1) continue;           \
        printf("%s\t%.1f\n", name, spent / (double)rounds); \
        break;                                              \
    }

#endif
