/* Preloaded into a process: adds the seconds in the file $CLOCK_SHIFT to the time of day. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t *shift;

__attribute__((constructor)) static void map_the_shift(void) {
    int file = open(getenv("CLOCK_SHIFT"), O_RDONLY);
    shift = mmap(NULL, sizeof *shift, PROT_READ, MAP_SHARED, file, 0);
    close(file);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    static int (*stock)(clockid_t, struct timespec *);
    if (!stock) stock = dlsym(RTLD_NEXT, "clock_gettime");
    int result = stock(clock, time);
    if (shift && result == 0 && clock == CLOCK_REALTIME) time->tv_sec += *shift;
    return result;
}
