/* The run's private temporary directory: mode 0700, locked during the run, and removed when it ends. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct spool;

/* Creates a directory under `parent`, after removing those of killed runs. `limit` is limits.spool. */
struct error *spool_open(const char *parent, int64_t limit, struct spool **out);
void spool_close(struct spool *spool);                   /* close its files first */
double spool_get_usage_ratio(const struct spool *spool); /* bytes in use divided by `limit` */

/* An append-only file in the spool, with mode 0600. Closing it removes it. */
struct spool_file {
    struct spool *spool;
    int fd;
    int number;
    int64_t size;
    int64_t reserved;
};

struct error *spool_file_open(struct spool *spool, struct spool_file *file);
struct error *spool_file_append(struct spool_file *file, struct span bytes);
void spool_file_trim(struct spool_file *file); /* releases the blocks preallocated beyond `size` */
struct error *spool_file_read(const struct spool_file *file, int64_t offset, char *to, size_t len);
void spool_file_close(struct spool_file *file); /* accepts a zeroed `file` */

struct error *new_spool_corrupt_error(void) NEVER_NULL;
