/* Prints a live device's descriptors through the C API. */
#include <stdio.h>
#include <tilebind.h>

int main(int argc, char** argv) {
    tilebind_view* view = NULL;
    tilebind_device* device = NULL;
    tilebind_info* info = NULL;
    int64_t eus = 0;
    if (argc != 2 || tilebind_view_live(NULL, &view) || tilebind_find_device(view, argv[1], &device) ||
        tilebind_device_intel_info(device, &info) || tilebind_info_number(info, "gpu_eu_count", &eus)) {
        fprintf(stderr, "%s\n", tilebind_last_error());
        return 1;
    }
    for (int i = 0; i < tilebind_info_size(info); ++i) {
        const char* key = tilebind_info_key(info, i);
        printf("%s %s %s\n", key, tilebind_info_text(info, key), tilebind_info_unit(info, key));
    }
    printf("%d EUs\n", (int)eus);
    const int absent = tilebind_info_number(info, "fan_speed", &eus) == TILEBIND_NOT_FOUND;
    tilebind_info_free(info);
    tilebind_device_free(device);
    tilebind_view_free(view);
    return absent ? 0 : 1;
}
