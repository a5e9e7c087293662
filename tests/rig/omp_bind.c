// Binds itself as rank RANK of RANKS, and then prints its notes and the CPUs of each OpenMP thread.
//   omp_bind RANK RANKS OPTIONS [after-region|one-thread|in-region|fork]
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tilebind.h>
#include <unistd.h>

static void bind(char** argv) {
    tilebind_request* request = NULL;
    tilebind_plan* plan = NULL;
    if (tilebind_request_create(&request) || tilebind_request_parse(request, argv[3]) ||
        tilebind_bind(NULL, request, atoi(argv[1]), atoi(argv[2]), &plan)) {
        fprintf(stderr, "%s\n", tilebind_last_error());
        exit(EXIT_FAILURE);
    }
    for (int note = 0; tilebind_plan_note(plan, note); ++note) fprintf(stderr, "%s\n", tilebind_plan_note(plan, note));
    tilebind_plan_free(plan);
    tilebind_request_free(request);
}

int main(int argc, char** argv) {
    const char* when = argc > 4 ? argv[4] : "";
    if (strcmp(when, "one-thread") == 0) omp_set_num_threads(1);
    if (strstr(when, "region") != NULL) {
#pragma omp parallel
        if (omp_get_thread_num() == 0 && strcmp(when, "in-region") == 0) bind(argv);
    }
    if (strcmp(when, "in-region") != 0) bind(argv);
    if (strcmp(when, "fork") == 0 && fork() > 0) {
        int status = 0;
        wait(&status);
        return status != 0;
    }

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
