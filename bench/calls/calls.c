#include "calls.h"

#include <stdlib.h>
#include <tilebind.h>

static void check(tilebind_status status) {
    if (status == TILEBIND_OK) return;
    fprintf(stderr, "%s\n", tilebind_last_error());
    exit(1);
}

int main(void) {
    tilebind_view* view = NULL;
    tilebind_choice* choice = NULL;
    tilebind_plan* plan = NULL;
    tilebind_device* device = NULL;
    tilebind_device* another = NULL;
    tilebind_info* info = NULL;
    void* handle = NULL;
    int number = 0;
    TIME_ONCE("first count", check(tilebind_view_live(NULL, &view));
              check(tilebind_choice_create(view, TILEBIND_EXPLICIT_SCALING, &choice)))
    TIME_ONCE("first get, unbound", check(tilebind_choice_get(choice, &number)))
    TIME_ONCE("bind", check(tilebind_bind(NULL, NULL, -1, -1, &plan)))
    TIME_ONCE("first get, bound", check(tilebind_choice_get(choice, &number)))
    TIME_EACH("get", check(tilebind_choice_get(choice, &number)))
    TIME_EACH("count", number = tilebind_choice_count(choice))
    const int last = number - 1;
    TIME_EACH("set", check(tilebind_choice_set(choice, last)))
    TIME_EACH("device", check(tilebind_choice_device(choice, &another)); tilebind_device_free(another))
    check(tilebind_choice_device(choice, &device));
    TIME_EACH("number", check(tilebind_device_number(device, NULL, &number)))
    TIME_EACH("Level Zero handle", check(tilebind_device_level_zero(device, &handle)))
    TIME_EACH("descriptors", check(tilebind_device_intel_info(device, &info)); tilebind_info_free(info))
}
