/* Lists the GPUs that this process would see, and plans one rank for each.
 *   cc list_devices.c $(pkg-config --cflags --libs tilebind) && ./a.out aurora
 */
#include <stdio.h>
#include <stdlib.h>
#include <tilebind.h>

static void check(tilebind_status status) {
    if (status == TILEBIND_OK) return;
    fprintf(stderr, "%s\n", tilebind_last_error());
    exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
    const char* node = argc > 1 ? argv[1] : NULL;
    tilebind_view* view = NULL;
    tilebind_list* gpus = NULL;
    check(tilebind_view_predict(node, &view));
    check(tilebind_get_devices(view, TILEBIND_GPU, &gpus));
    const int count = tilebind_list_size(gpus);
    for (int i = 0; i < count; ++i) {
        const tilebind_device* gpu = tilebind_list_at(gpus, i);
        printf("%s is %s\n", tilebind_device_name(gpu), tilebind_device_filter_string(gpu, 1, 1));
    }

    tilebind_plan* plan = NULL;
    check(tilebind_plan_create(node, NULL, count > 0 ? count : 1, &plan));
    for (int rank = 0; rank < tilebind_plan_size(plan); ++rank) {
        const tilebind_share* share = tilebind_plan_share(plan, rank);
        printf("rank %d: [%s] on CPUs %s\n", rank, tilebind_share_devices(share), tilebind_share_cpus(share));
    }

    tilebind_plan_free(plan);
    tilebind_list_free(gpus);
    tilebind_view_free(view);
    return 0;
}
