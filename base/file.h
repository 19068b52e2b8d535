/* Whole-file reads and writes. Each returns 0 or an errno value. */
#pragma once

#include "base/buf.h"

int file_read(const char *path, size_t limit, struct buf *out); /* EFBIG past `limit` */
int file_write(int fd, struct span bytes);
int file_make_parents(const char *path);        /* creates the directories above `path`, with mode 0700 */
int file_make_shared_parents(const char *path); /* the same, with the permissions that the umask allows */

/* `path` if it is absolute, else `path` inside `directory`. */
const char *file_resolve(struct pool *pool, const char *directory, const char *path) NEVER_NULL;
