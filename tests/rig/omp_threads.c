// Prints, for each OpenMP thread in turn, the CPUs that the kernel lets it run on.
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <stdio.h>

int main(void) {
#pragma omp parallel for ordered schedule(static, 1)
    for (int thread = 0; thread < omp_get_max_threads(); ++thread) {
        cpu_set_t cpus;
        sched_getaffinity(0, sizeof cpus, &cpus);
#pragma omp ordered
        {
            for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
                if (CPU_ISSET(cpu, &cpus)) printf("%d ", cpu);
            printf("\n");
        }
    }
    return 0;
}
