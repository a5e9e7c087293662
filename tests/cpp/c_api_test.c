#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tilebind.h>
#include <unistd.h>

static int failures = 0;

static void check(int holds, int line) {
    if (holds) return;
    fprintf(stderr, "line %d fails; the last error is: %s\n", line, tilebind_last_error());
    ++failures;
}

static int same(const char* text, const char* expected) { return text != NULL && strcmp(text, expected) == 0; }

#define CHECK(condition) check((condition), __LINE__)

static void lists_and_composites(void) {
    tilebind_view* view = NULL;
    tilebind_list* gpus = NULL;
    tilebind_list* none = NULL;
    tilebind_list* cards = NULL;
    tilebind_list* tiles = NULL;
    tilebind_device* card = NULL;
    tilebind_device* found = NULL;
    setenv("ZE_FLAT_DEVICE_HIERARCHY", "COMBINED", 1);
    CHECK(tilebind_view_predict("aurora", &view) == TILEBIND_OK);
    CHECK(tilebind_get_devices(view, TILEBIND_LEVEL_ZERO | TILEBIND_GPU, &gpus) == TILEBIND_OK);
    CHECK(tilebind_get_devices(view, TILEBIND_CUDA, &none) == TILEBIND_OK);
    CHECK(tilebind_get_composite_devices(view, &cards) == TILEBIND_OK);
    CHECK(tilebind_find_device(view, "gpu:12", &found) == TILEBIND_NOT_FOUND);
    CHECK(tilebind_find_device(view, "gpu:3", &found) == TILEBIND_OK);
    tilebind_view_free(view);

    CHECK(tilebind_list_size(gpus) == 12 && tilebind_list_size(none) == 0 && tilebind_list_size(cards) == 6);
    CHECK(tilebind_list_at(gpus, 12) == NULL);
    CHECK(same(tilebind_device_name(found), "gpu1.1") && tilebind_device_is_component(found));
    CHECK(tilebind_device_mask(found) == (TILEBIND_LEVEL_ZERO | TILEBIND_GPU));
    CHECK(tilebind_device_position(found, TILEBIND_GPU) == 3 && tilebind_device_position(found, TILEBIND_CPU) == -1);
    CHECK(tilebind_device_relative_id(found) == 3);
    CHECK(same(tilebind_device_filter_string(found, 1, 0), "level_zero:3") &&
          same(tilebind_device_filter_string(found, 0, 1), "gpu:3"));
    CHECK(tilebind_device_composite(found, &card) == TILEBIND_OK && tilebind_device_is_composite(card));
    CHECK(tilebind_device_filter_string(card, 1, 1) == NULL && tilebind_device_relative_id(card) == -1);
    CHECK(tilebind_device_components(card, &tiles) == TILEBIND_OK);
    CHECK(same(tilebind_device_name(tilebind_list_at(tiles, 0)), "gpu1.0"));
    CHECK(tilebind_device_composite(card, &found) == TILEBIND_NOT_FOUND);
    tilebind_device_free(card);
    tilebind_device_free(found);
    tilebind_list_free(tiles);
    tilebind_list_free(cards);
    tilebind_list_free(none);
    tilebind_list_free(gpus);
}

static void choices(void) {
    tilebind_view* view = NULL;
    tilebind_choice* choice = NULL;
    tilebind_list* tiles = NULL;
    tilebind_device* card = NULL;
    tilebind_device* parent = NULL;
    tilebind_device* copy = NULL;
    int index = -1;
    setenv("ZE_FLAT_DEVICE_HIERARCHY", "FLAT", 1);
    CHECK(tilebind_view_predict("aurora", &view) == TILEBIND_OK);
    CHECK(tilebind_choice_create(view, TILEBIND_IMPLICIT_SCALING, &choice) == TILEBIND_BAD_INPUT && choice == NULL);
    CHECK(strstr(tilebind_last_error(), "COMPOSITE") != NULL);
    tilebind_view_free(view);

    setenv("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE", 1);
    CHECK(tilebind_view_predict("aurora", &view) == TILEBIND_OK);
    CHECK(tilebind_choice_create(view, TILEBIND_IMPLICIT_SCALING, &choice) == TILEBIND_OK &&
          tilebind_choice_count(choice) == 6);
    CHECK(tilebind_choice_set(choice, 4) == TILEBIND_OK && tilebind_choice_set(choice, 6) == TILEBIND_BAD_INPUT);
    CHECK(tilebind_choice_set_name(choice, "gpu1.1") == TILEBIND_BAD_INPUT);
    CHECK(tilebind_choice_get(choice, &index) == TILEBIND_OK && index == 4);
    CHECK(tilebind_choice_set_name(choice, "0001:42:00.0") == TILEBIND_OK);
    CHECK(tilebind_choice_device(choice, &card) == TILEBIND_OK &&
          tilebind_device_sub_devices(card, &tiles) == TILEBIND_OK);
    CHECK(tilebind_device_copy(tilebind_list_at(tiles, 1), &copy) == TILEBIND_OK);
    tilebind_list_free(tiles);
    CHECK(tilebind_device_parent(copy, &parent) == TILEBIND_OK && same(tilebind_device_name(parent), "gpu4"));
    tilebind_device_free(copy);
    tilebind_device_free(parent);
    tilebind_device_free(card);
    tilebind_choice_free(choice);
    tilebind_view_free(view);
}

/* It binds, so it runs in a child. */
static int counts_then_binds(const char* options, int count, int index) {
    tilebind_view* view = NULL;
    tilebind_choice* choice = NULL;
    tilebind_request* request = NULL;
    tilebind_plan* plan = NULL;
    tilebind_device* device = NULL;
    int got = -1;
    int number = -1;
    setenv("ZE_FLAT_DEVICE_HIERARCHY", "FLAT", 1);
    if (tilebind_view_predict("pvc:2x2", &view) || tilebind_choice_create(view, TILEBIND_EXPLICIT_SCALING, &choice) ||
        tilebind_choice_get(choice, &got) || got != 0 || tilebind_request_create(&request) ||
        tilebind_request_parse(request, options) || tilebind_bind("pvc:2x2", request, 3, 4, &plan) ||
        tilebind_choice_get(choice, &got) || tilebind_choice_device(choice, &device) ||
        tilebind_device_number(device, NULL, &number))
        return 0;
    return tilebind_choice_count(choice) == count && got == index && number == index &&
           same(tilebind_device_name(device), "gpu1.1");
}

static void a_choice_follows_a_binding(const char* options, int count, int index) {
    int status = -1;
    const pid_t child = fork();
    if (child == 0) _exit(!counts_then_binds(options, count, index));
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void plans_and_binding(void) {
    tilebind_request* request = NULL;
    tilebind_plan* plan = NULL;
    CHECK(tilebind_request_create(&request) == TILEBIND_OK &&
          tilebind_request_set(request, "per", "card") == TILEBIND_OK);
    CHECK(tilebind_request_set(request, "per", "socket") == TILEBIND_BAD_INPUT);
    CHECK(tilebind_plan_create("aurora", request, 6, &plan) == TILEBIND_OK && tilebind_plan_size(plan) == 6);
    const tilebind_share* share = tilebind_plan_share(plan, 3);
    CHECK(tilebind_share_rank(share) == 3 && same(tilebind_share_devices(share), "gpu3") &&
          same(tilebind_share_cpus(share), "53-69"));
    CHECK(same(tilebind_share_memory(share), "1") && same(tilebind_share_nic(share), "hsn4"));
    CHECK(same(tilebind_share_variable(share, 0), "ZE_AFFINITY_MASK=3") && tilebind_share_variable(share, 99) == NULL);
    CHECK(tilebind_plan_note(plan, 0) == NULL);
    tilebind_plan_free(plan);

    cpu_set_t cpus;
    CHECK(tilebind_request_set(request, "cores-per-rank", "1") == TILEBIND_OK);
    CHECK(tilebind_bind("pvc:2x2", request, 1, 2, &plan) == TILEBIND_OK);
    CHECK(same(getenv("TILEBIND_DEVICE"), "gpu1") && same(getenv("ZE_AFFINITY_MASK"), "1"));
    CHECK(sched_getaffinity(0, sizeof(cpus), &cpus) == 0 && CPU_COUNT(&cpus) == 1);
    CHECK(CPU_ISSET(atoi(tilebind_share_cpus(tilebind_plan_share(plan, 0))), &cpus));
    tilebind_plan_free(plan);
    tilebind_request_free(request);
}

static int has_variable(const tilebind_share* share, const char* entry) {
    for (int at = 0; tilebind_share_variable(share, at) != NULL; ++at)
        if (same(tilebind_share_variable(share, at), entry)) return 1;
    return 0;
}

static void a_process_takes_one_free_part(void) {
    tilebind_process* process = NULL;
    tilebind_request* request = NULL;
    tilebind_plan* plan = NULL;
    tilebind_plan* second = NULL;
    CHECK(tilebind_request_create(&request) == TILEBIND_OK && tilebind_process_create(NULL, &process) == TILEBIND_OK);
    CHECK(tilebind_request_parse(request, "node=polaris,part=any") == TILEBIND_OK);
    CHECK(tilebind_assign(NULL, process, request, &plan) == TILEBIND_OK);
    CHECK(tilebind_assign(NULL, process, request, &second) == TILEBIND_BAD_INPUT && second == NULL);
    tilebind_plan_free(plan);
    CHECK(tilebind_process_set_cpus(process, "0-7") == TILEBIND_OK);
    CHECK(tilebind_assign(NULL, process, request, &second) == TILEBIND_BAD_INPUT);
    CHECK(strstr(tilebind_last_error(), "--part I/N") != NULL);
    tilebind_process_free(process);
    tilebind_request_free(request);
}

static void other_processes(void) {
    const char* const environment[] = {"MPI_LOCALRANKID=1", "MPI_LOCALNRANKS=2", "CUDA_VISIBLE_DEVICES=2,3",
                                       "TILEBIND_OPTIONS=--cores-per-rank 2", NULL};
    tilebind_node* node = NULL;
    tilebind_process* process = NULL;
    tilebind_request* request = NULL;
    tilebind_plan* plan = NULL;
    CHECK(tilebind_node_load("polaris", &node) == TILEBIND_OK && tilebind_request_create(&request) == TILEBIND_OK);
    CHECK(tilebind_request_parse_defaults(request, "cores-per-rank=1,mem=local", "ours") == TILEBIND_OK);
    CHECK(tilebind_request_parse_defaults(request, "smt,mme=local", "ours") == TILEBIND_BAD_INPUT);
    CHECK(strstr(tilebind_last_error(), "ours: ") != NULL);
    CHECK(tilebind_process_create(environment, &process) == TILEBIND_OK);
    CHECK(tilebind_process_set_cpus(process, "4-11") == TILEBIND_OK);
    CHECK(tilebind_process_set_cpus(process, "four") == TILEBIND_BAD_INPUT);

    CHECK(tilebind_assign(node, process, request, &plan) == TILEBIND_OK && tilebind_plan_size(plan) == 1);
    const tilebind_share* share = tilebind_plan_share(plan, 0);
    CHECK(tilebind_share_rank(share) == 1 && same(tilebind_share_devices(share), "gpu2"));
    CHECK(same(tilebind_share_cpus(share), "8-9") && same(tilebind_share_memory_policy(share), "local"));
    CHECK(*tilebind_share_nic(share) != 0 && same(tilebind_share_nics(share), tilebind_share_nic(share)));
    CHECK(has_variable(share, "CUDA_VISIBLE_DEVICES=2") && getenv("CUDA_VISIBLE_DEVICES") == NULL);
    tilebind_plan_free(plan);

    CHECK(tilebind_process_set_rank(process, 0, -1) == TILEBIND_OK);
    CHECK(tilebind_assign(node, process, NULL, &plan) == TILEBIND_OK);
    CHECK(same(tilebind_share_cpus(tilebind_plan_share(plan, 0)), "4-5"));
    tilebind_plan_free(plan);
    CHECK(tilebind_process_set_cpus(process, "500") == TILEBIND_OK);
    CHECK(tilebind_assign(node, process, NULL, &plan) == TILEBIND_BAD_INPUT);
    tilebind_process_free(process);
    tilebind_request_free(request);
    tilebind_node_free(node);
}

static void applying_sets_no_variable(void) {
    const char* const environment[] = {"TILEBIND_OPTIONS=node=pvc:1x2,cores-per-rank=1,gpus-per-rank=1", NULL};
    tilebind_process* process = NULL;
    tilebind_plan* plan = NULL;
    cpu_set_t before;
    cpu_set_t after;
    CHECK(tilebind_process_create(environment, &process) == TILEBIND_OK);
    CHECK(sched_getaffinity(0, sizeof(before), &before) == 0);
    CHECK(tilebind_assign(NULL, process, NULL, &plan) == TILEBIND_OK);
    CHECK(sched_getaffinity(0, sizeof(after), &after) == 0 && CPU_EQUAL(&before, &after));
    CHECK(tilebind_share_apply(tilebind_plan_share(plan, 0)) == TILEBIND_OK);
    CHECK(sched_getaffinity(0, sizeof(after), &after) == 0 && CPU_COUNT(&after) == 1);
    CHECK(has_variable(tilebind_plan_share(plan, 0), "TILEBIND_DEVICE=gpu0.0") && getenv("TILEBIND_BOUND") == NULL);
    CHECK(sched_setaffinity(0, sizeof(before), &before) == 0);
    tilebind_plan_free(plan);
    tilebind_process_free(process);
}

/* The device that a choice on a predicted node has at `index`. */
static tilebind_device* chosen(const char* node, const char* hierarchy, int scaling, int index) {
    tilebind_view* view = NULL;
    tilebind_choice* choice = NULL;
    tilebind_list* all = NULL;
    tilebind_device* device = NULL;
    setenv("ZE_FLAT_DEVICE_HIERARCHY", hierarchy, 1);
    CHECK(tilebind_view_predict(node, &view) == TILEBIND_OK);
    CHECK(tilebind_choice_create(view, scaling, &choice) == TILEBIND_OK);
    CHECK(tilebind_choice_devices(choice, &all) == TILEBIND_OK);
    CHECK(tilebind_device_copy(tilebind_list_at(all, index), &device) == TILEBIND_OK);
    unsetenv("ZE_FLAT_DEVICE_HIERARCHY");
    tilebind_list_free(all);
    tilebind_choice_free(choice);
    tilebind_view_free(view);
    return device;
}

static void reaching_a_device(void) {
    int number = -1;
    int sub_device = -1;
    void* handle = NULL;
    tilebind_device* tile = chosen("aurora", "COMPOSITE", TILEBIND_EXPLICIT_SCALING, 3);
    CHECK(same(tilebind_device_pci(tile), "0000:42:00.0") && tilebind_device_uuid(tile) == NULL);
    CHECK(tilebind_device_number(tile, NULL, &number) == TILEBIND_BAD_INPUT && number == -1);
    CHECK(tilebind_device_number(tile, &sub_device, &number) == TILEBIND_OK && number == 1 && sub_device == 1);
    CHECK(tilebind_device_level_zero(tile, &handle) == TILEBIND_BAD_INPUT && handle == NULL);
    CHECK(strstr(tilebind_last_error(), "live view") != NULL);
    tilebind_device_free(tile);

    tilebind_device* card = chosen("aurora", "COMBINED", TILEBIND_IMPLICIT_SCALING, 1);
    CHECK(same(tilebind_device_pci(card), "0000:42:00.0"));
    CHECK(tilebind_device_number(card, &sub_device, &number) == TILEBIND_NOT_FOUND);
    tilebind_device_free(card);

    /* SYCL shows only the second of CUDA's two devices. */
    setenv("CUDA_VISIBLE_DEVICES", "3,1", 1);
    setenv("ONEAPI_DEVICE_SELECTOR", "cuda:1", 1);
    tilebind_device* gpu = chosen("polaris", "FLAT", TILEBIND_EXPLICIT_SCALING, 0);
    CHECK(same(tilebind_device_name(gpu), "gpu1") && tilebind_device_relative_id(gpu) == 0);
    CHECK(tilebind_device_number(gpu, &sub_device, &number) == TILEBIND_OK && number == 1 && sub_device == -1);
    CHECK(tilebind_device_level_zero(gpu, &handle) == TILEBIND_NOT_FOUND);
    tilebind_device_free(gpu);
    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("ONEAPI_DEVICE_SELECTOR");

    CHECK(tilebind_device_uuid(NULL) == NULL && tilebind_device_pci(NULL) == NULL);
    CHECK(tilebind_device_level_zero(NULL, &handle) == TILEBIND_BAD_INPUT);
    CHECK(tilebind_device_number(NULL, NULL, &number) == TILEBIND_BAD_INPUT);
}

static void plans_from_grants(void) {
    const tilebind_grant grants[] = {{"gpu0,gpu1", NULL, NULL}, {"gpu2", "8-9", NULL}, {"gpu9", NULL, NULL}};
    tilebind_request* request = NULL;
    tilebind_plan* plan = NULL;
    CHECK(tilebind_plan_from_grants("polaris", NULL, grants, 3, &plan) == TILEBIND_NOT_FOUND && plan == NULL);
    CHECK(tilebind_plan_from_grants("polaris", NULL, NULL, 2, &plan) == TILEBIND_BAD_INPUT);
    CHECK(tilebind_plan_from_grants("polaris", NULL, grants, -1, &plan) == TILEBIND_BAD_INPUT);
    CHECK(tilebind_request_create(&request) == TILEBIND_OK);
    CHECK(tilebind_request_parse(request, "--mem prefer-local --ccl-workers 1") == TILEBIND_OK);
    CHECK(tilebind_plan_from_grants("polaris", request, grants, 2, &plan) == TILEBIND_OK);
    const tilebind_share* second = tilebind_plan_share(plan, 1);
    CHECK(same(tilebind_share_devices(tilebind_plan_share(plan, 0)), "gpu0,gpu1"));
    CHECK(same(tilebind_share_devices(second), "gpu2") && same(tilebind_share_cpus(second), "8"));
    CHECK(same(tilebind_share_ccl_cpus(second), "9") && same(tilebind_share_memory_policy(second), "prefer-local"));
    tilebind_plan_free(plan);
    tilebind_request_free(request);
}

static void null_pointers(void) {
    tilebind_view* view = NULL;
    tilebind_list* list = NULL;
    tilebind_plan* plan = NULL;
    CHECK(tilebind_view_predict("aurora", NULL) == TILEBIND_BAD_INPUT);
    CHECK(tilebind_view_predict("/no/such/file", &view) == TILEBIND_BAD_INPUT && view == NULL);
    CHECK(tilebind_get_devices(NULL, TILEBIND_GPU, &list) == TILEBIND_BAD_INPUT);
    CHECK(tilebind_share_apply(NULL) == TILEBIND_BAD_INPUT &&
          tilebind_process_set_rank(NULL, 0, 1) == TILEBIND_BAD_INPUT);
    CHECK(tilebind_bind_near("pvc:1x2", NULL, NULL, &plan) == TILEBIND_BAD_INPUT);
    CHECK(tilebind_bind_among("pvc:1x2", NULL, 0, 1, 1, NULL, NULL, &plan) == TILEBIND_BAD_INPUT && plan == NULL);
    CHECK(tilebind_device_position(NULL, TILEBIND_GPU) == -1 && tilebind_device_relative_id(NULL) == -1);
    CHECK(tilebind_device_name(NULL) == NULL && tilebind_info_text(NULL, NULL) == NULL);
}

int main(void) {
    lists_and_composites();
    choices();
    a_choice_follows_a_binding("--order device --keep-cpus", 1, 0);
    a_choice_follows_a_binding("--order device --keep-cpus --see job", 4, 3);
    reaching_a_device();
    plans_from_grants();
    other_processes();
    a_process_takes_one_free_part();
    applying_sets_no_variable();
    plans_and_binding();
    null_pointers();
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
