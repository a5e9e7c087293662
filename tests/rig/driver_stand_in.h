// What the stand-ins for kernel drivers share: every way in which a driver opens a file leads to their `open_any`.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

#define REAL(f) ((__typeof__(&f))dlsym(RTLD_NEXT, #f))
static int starts(const char* s, const char* p) { return s && !strncmp(s, p, strlen(p)); }

static int open_any(const char* path, int flags, int mode);
#define OPEN(name, checked_name)          \
    int name(const char* p, int f, ...) { \
        va_list a;                        \
        va_start(a, f);                   \
        int m = va_arg(a, int);           \
        va_end(a);                        \
        return open_any(p, f, m);         \
    }                                     \
    int checked_name(const char* p, int f) { return open_any(p, f, 0); }
OPEN(open, __open_2)
OPEN(open64, __open64_2)
