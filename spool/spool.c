#include "spool/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/async_task.h"
#include "base/cancel.h"
#include "base/file.h"
#include "base/temporary_file.h"
#include "base/text.h"

#define PREFIX "spillway-spool-"
#define TEMPLATE PREFIX "XXXXXX"
#define LARGE_FILE_BYTES (1 << 20)
#define PREALLOCATE_MAX_BYTES (4 << 20)

struct spool {
    char *path;
    int fd; /* holds the lock that protects the directory from temporary_file_sweep */
    int64_t limit;
    int64_t used;
    atomic_int file_count;
    struct async_task closer;
    int closing_fd; /* the argument of `closer` */
};

static struct spool *_Atomic current;

static const char *format_file_name(int number, char name[16])
{
    char *at = name + 15;
    *at = '\0';
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    return at;
}

/* Async-signal-safe. */
static void remove_directory(const struct spool *spool)
{
    char name[16];
    for (int number = 0; number < spool->file_count; number++)
        unlinkat(spool->fd, format_file_name(number, name), 0);
    rmdir(spool->path);
}

static void remove_current_directory(void)
{
    const struct spool *spool = current;
    if (spool)
        remove_directory(spool);
}

static struct error *new_io_error(const char *action, const char *path, int error_number)
{
    bool is_full = error_number == ENOSPC || error_number == EDQUOT || error_number == EFBIG;
    return error_new(ERROR_SPOOL, is_full || error_number == EIO ? RETRY_LATER : RETRY_NEVER,
                     is_full ? "free some space there, or point --spool at a larger disk"
                             : "point --spool at a directory that this user can write to",
                     "cannot %s the spool in %s: %s", action, path, strerror(error_number));
}

/* Another run's sweep may remove the directory before it is locked; the result is then EAGAIN. */
static int create_directory(struct spool *spool, const char *parent)
{
    free(spool->path);
    spool->path = mem_printf("%s/" TEMPLATE, parent);
    int error_number = file_make_parents(spool->path);
    if (error_number || !mkdtemp(spool->path))
        return error_number ? error_number : errno;
    spool->fd = open(spool->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (spool->fd < 0)
        return errno == ENOENT ? EAGAIN : errno;
    if (flock(spool->fd, LOCK_EX | LOCK_NB) != 0)
        error_number = errno;
    else if (access(spool->path, F_OK) != 0)
        error_number = EAGAIN;
    if (error_number) {
        close(spool->fd);
        rmdir(spool->path);
    }
    return error_number;
}

struct error *spool_open(const char *parent, int64_t limit, struct spool **out)
{
    struct spool *spool = mem_new(sizeof(*spool));
    spool->limit = limit;
    temporary_file_sweep(parent, PREFIX "??????", S_IFDIR);
    int error_number = EAGAIN;
    for (int attempt = 0; error_number == EAGAIN && attempt < 100; attempt++)
        error_number = create_directory(spool, parent);
    if (error_number) {
        free(spool->path);
        free(spool);
        return new_io_error("make", parent, error_number);
    }
    current = *out = spool;
    register_exit_cleanup(remove_current_directory);
    return NULL;
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    remove_directory(spool);
    current = NULL;
    error_free(async_task_stop(&spool->closer));
    close(spool->fd);
    free(spool->path);
    free(spool);
}

double spool_get_usage_ratio(const struct spool *spool)
{
    return (double)spool->used / (double)spool->limit;
}

struct error *spool_file_open(struct spool *spool, struct spool_file *file)
{
    char name[16];
    int number = spool->file_count++;
    int fd = openat(spool->fd, format_file_name(number, name), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return new_io_error("write", spool->path, errno);
    *file = (struct spool_file){.spool = spool, .fd = fd, .number = number};
    return NULL;
}

static struct error *new_limit_error(const struct spool *spool)
{
    struct buf size = {0};
    text_format_size(&size, spool->limit);
    struct error *err = error_new(ERROR_LIMIT, RETRY_NEVER, "raise limits.spool, or read less with a cursor or shards",
                                  "the spool would be larger than limits.spool (%s)", buf_get_string(&size));
    buf_free(&size);
    return err;
}

/* Best effort: it spares the file system from allocating blocks page by page. */
static void preallocate_file(struct spool_file *file, int64_t end)
{
    if (end <= file->reserved || end < LARGE_FILE_BYTES)
        return;
    end += MIN(MIN(end / 4, (file->spool->limit - file->spool->used) / 64), PREALLOCATE_MAX_BYTES);
    (void)fallocate(file->fd, FALLOC_FL_KEEP_SIZE, file->size, end - file->size);
    file->reserved = end;
}

struct error *spool_file_append(struct spool_file *file, struct span bytes)
{
    struct spool *spool = file->spool;
    if (spool->used + (int64_t)bytes.len > spool->limit)
        return new_limit_error(spool);
    preallocate_file(file, file->size + (int64_t)bytes.len);
    int error_number = file_write(file->fd, bytes);
    if (error_number)
        return new_io_error("write", spool->path, error_number);
    spool->used += (int64_t)bytes.len;
    file->size += (int64_t)bytes.len;
    return NULL;
}

void spool_file_trim(struct spool_file *file)
{
    if (file->reserved > file->size && ftruncate(file->fd, file->size) == 0)
        file->reserved = 0;
}

struct error *spool_file_read(const struct spool_file *file, int64_t offset, char *to, size_t len)
{
    ssize_t read_size = pread(file->fd, to, len, offset);
    if (read_size < 0)
        return new_io_error("read", file->spool->path, errno);
    return (size_t)read_size == len ? NULL : new_spool_corrupt_error();
}

static struct error *close_large_file(void *spool)
{
    close(((struct spool *)spool)->closing_fd);
    return NULL;
}

void spool_file_close(struct spool_file *file)
{
    struct spool *spool = file->spool;
    if (!spool)
        return;
    char name[16];
    unlinkat(spool->fd, format_file_name(file->number, name), 0);
    /* Dropping a file's pages takes a third as long as writing them did. */
    if (file->size >= LARGE_FILE_BYTES) {
        error_free(async_task_wait(&spool->closer));
        spool->closing_fd = file->fd;
        async_task_start(&spool->closer, close_large_file, spool);
    } else {
        close(file->fd);
    }
    spool->used -= file->size;
    *file = (struct spool_file){0};
}

struct error *new_spool_corrupt_error(void)
{
    return error_new(ERROR_SPOOL, RETRY_LATER, "run again: the spool is temporary. If it recurs, check that disk",
                     "a spool block is damaged: its checksum does not match");
}
