#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tilebind.h>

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
    CHECK(tilebind_choice_get(choice, &index) == TILEBIND_OK && index == 4);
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

static void null_pointers(void) {
    tilebind_view* view = NULL;
    tilebind_list* list = NULL;
    CHECK(tilebind_view_predict("aurora", NULL) == TILEBIND_BAD_INPUT);
    CHECK(tilebind_view_predict("/no/such/file", &view) == TILEBIND_BAD_INPUT && view == NULL);
    CHECK(tilebind_get_devices(NULL, TILEBIND_GPU, &list) == TILEBIND_BAD_INPUT);
    CHECK(tilebind_device_position(NULL, TILEBIND_GPU) == -1 && tilebind_device_relative_id(NULL) == -1);
    CHECK(tilebind_device_name(NULL) == NULL && tilebind_info_text(NULL, NULL) == NULL);
}

int main(void) {
    lists_and_composites();
    choices();
    plans_and_binding();
    null_pointers();
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
