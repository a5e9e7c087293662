/* Included before every file where glibc is older than 2.30, as on RHEL 8. */
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

static inline pid_t gettid(void) { return (pid_t)syscall(SYS_gettid); }
