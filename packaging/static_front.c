/* The tarball's command is linked twice. Loading even glibc's own libraries is a quarter of a launch, so bin/tilebind
 * is static and does `run` itself. A static program can load no driver and heeds no LD_PRELOAD, so for all else it
 * becomes libexec/tilebind, its ordinary twin. The linker's --wrap puts this before main(). */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int __real_main(int argc, char** argv);

void* __wrap_dlopen(const char* file, int flags) {
    (void)file;
    (void)flags;
    return NULL;
}

int __wrap_main(int argc, char** argv) {
    static const char twin[] = "../libexec/tilebind";
    const int is_run = argc > 1 && strcmp(argv[1], "run") == 0;
    if (is_run && getenv("LD_PRELOAD") == NULL) return __real_main(argc, argv);

    char path[PATH_MAX + sizeof twin] = "";
    if (readlink("/proc/self/exe", path, PATH_MAX) > 0) {
        memcpy(strrchr(path, '/') + 1, twin, sizeof twin);
        execv(path, argv);
    }
    if (is_run) return __real_main(argc, argv);
    fprintf(stderr, "tilebind: cannot run %s: %s; keep the tarball's folders together, and /proc mounted\n",
            *path != '\0' ? path : twin, strerror(errno));
    return 2;
}
