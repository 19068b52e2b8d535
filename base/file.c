#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_STEP 16384

int file_read(const char *path, size_t limit, struct buf *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    ssize_t read_size = 0;
    size_t start = out->len;
    while (out->len - start <= limit && (read_size = read(fd, buf_reserve(out, READ_STEP), READ_STEP)) > 0)
        out->len += (size_t)read_size;
    int error_number = read_size < 0 ? errno : read_size > 0 ? EFBIG : 0;
    close(fd);
    return error_number;
}

int file_write(int fd, struct span bytes)
{
    for (size_t offset = 0; offset < bytes.len;) {
        ssize_t written_size = write(fd, bytes.data + offset, bytes.len - offset);
        if (written_size < 0 && errno != EINTR)
            return errno;
        offset += written_size > 0 ? (size_t)written_size : 0;
    }
    return 0;
}

static int make_parents(const char *path, mode_t mode)
{
    char *copy = mem_copy_string(path);
    int error_number = 0;
    for (char *slash = copy; !error_number && *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(copy, mode) != 0 && errno != EEXIST)
            error_number = errno;
        *slash = '/';
    }
    free(copy);
    return error_number;
}

int file_make_parents(const char *path)
{
    return make_parents(path, 0700);
}

int file_make_shared_parents(const char *path)
{
    return make_parents(path, 0777);
}

const char *file_resolve(struct pool *pool, const char *directory, const char *path)
{
    return path[0] == '/' || strcmp(directory, ".") == 0 ? pool_copy_string(pool, path)
                                                         : pool_printf(pool, "%s/%s", directory, path);
}
