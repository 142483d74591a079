/* Preloaded into the binary: logs each fsync and rename to $SYNC_LOG, and fails the fsync of
 * the path $SYNC_FAILS. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void record(const char *call, const char *path) {
    FILE *log = fopen(getenv("SYNC_LOG"), "a");
    fprintf(log, "%s %s\n", call, path);
    fclose(log);
}

int fsync(int fd) {
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0) return -1;
    record("fsync", path);
    const char *fails = getenv("SYNC_FAILS");
    if (fails && !strcmp(fails, path)) {
        errno = EIO;
        return -1;
    }
    return syscall(SYS_fsync, fd);
}

int rename(const char *from, const char *to) {
    record("rename", from);
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
