/* Local files as a storage. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cancel.h"
#include "drivers/storage/posix_writer.h"

#define READ_BYTES (256 << 10)

struct posix_reader {
    struct storage_reader reader;
    struct storage *storage;
    const struct storage_object *object;
    int fd;
};

struct directory_walk {
    struct storage *storage;
    storage_list_callback *callback;
    void *context;
};

static struct error *new_read_error(const struct storage *storage, const char *path, int error_number)
{
    return error_new(storage->settings.error_code,
                     error_number == EIO || error_number == ESTALE ? RETRY_LATER : RETRY_NEVER,
                     "check the url, and that this user may read the file and its directories", "cannot read %s: %s",
                     path, strerror(error_number));
}

static char *format_version(const struct stat *info)
{
    return mem_printf("%llx-%llx-%llx.%lx-%llx.%lx", (unsigned long long)info->st_ino,
                      (unsigned long long)info->st_size, (unsigned long long)info->st_mtim.tv_sec,
                      (unsigned long)info->st_mtim.tv_nsec, (unsigned long long)info->st_ctim.tv_sec,
                      (unsigned long)info->st_ctim.tv_nsec);
}

static struct error *stat_file(struct storage *storage, const char *path, struct pool *pool,
                               struct storage_object *object)
{
    struct stat info;
    *object = (struct storage_object){.path = pool_copy_string(pool, path)};
    if (stat(path, &info) != 0)
        return errno == ENOENT || errno == ENOTDIR ? NULL : new_read_error(storage, path, errno);
    if (!S_ISREG(info.st_mode))
        return error_new(storage->settings.error_code, RETRY_NEVER,
                         "name a file in the url; a source also takes a pattern, as in DIRECTORY/*.csv",
                         "%s is not a regular file", path);
    char *version = format_version(&info);
    object->version = pool_copy_string(pool, version);
    object->size = info.st_size;
    free(version);
    return NULL;
}

static struct error *walk_directory(const struct directory_walk *walk, const char *directory, const char *name_prefix,
                                    int max_depth);

/* A symbolic link to a directory is followed too; a cycle of them ends in ELOOP. */
static struct error *visit_path(const struct directory_walk *walk, const char *path, int max_depth)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return errno == ENOENT ? NULL : new_read_error(walk->storage, path, errno);
    struct error *err = NULL;
    if (S_ISREG(info.st_mode)) {
        char *version = format_version(&info);
        err = walk->callback(walk->context, &(struct storage_object){path, version, info.st_size});
        free(version);
    } else if (S_ISDIR(info.st_mode) && max_depth > 0) {
        char *directory = mem_printf("%s/", path);
        err = walk_directory(walk, directory, "", max_depth - 1);
        free(directory);
    }
    return err;
}

/* `directory` is empty or ends with a slash. */
static struct error *walk_directory(const struct directory_walk *walk, const char *directory, const char *name_prefix,
                                    int max_depth)
{
    DIR *stream = opendir(*directory ? directory : ".");
    if (!stream)
        return errno == ENOENT || errno == ENOTDIR ? NULL : new_read_error(walk->storage, directory, errno);
    struct error *err = cancel_check();
    for (const struct dirent *entry; !err && (errno = 0, entry = readdir(stream));) {
        const char *name = entry->d_name;
        /* Only root may read the lost+found directory at the top of a volume. */
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, "lost+found") == 0 ||
            strncmp(name, name_prefix, strlen(name_prefix)) != 0)
            continue;
        char *path = mem_printf("%s%s", directory, name);
        err = visit_path(walk, path, max_depth);
        free(path);
    }
    if (!err && errno)
        err = new_read_error(walk->storage, directory, errno);
    closedir(stream);
    return err;
}

static struct error *list_files(struct storage *storage, const char *prefix, int max_depth,
                                storage_list_callback *callback, void *context)
{
    const char *last_slash = strrchr(prefix, '/');
    const char *name_prefix = last_slash ? last_slash + 1 : prefix;
    char *directory = mem_printf("%.*s", (int)(name_prefix - prefix), prefix);
    struct error *err =
        walk_directory(&(struct directory_walk){storage, callback, context}, directory, name_prefix, max_depth);
    free(directory);
    return err;
}

/* Replacing or removing the file changes its ctime, so this detects those too. */
static bool is_unchanged(const struct posix_reader *reader)
{
    struct stat info;
    char *version = fstat(reader->fd, &info) == 0 ? format_version(&info) : NULL;
    bool is_equal = version && strcmp(version, reader->object->version) == 0;
    free(version);
    return is_equal;
}

static struct error *read_range(struct storage_reader *handle, int64_t offset, size_t length, struct buf *out)
{
    const struct posix_reader *reader = (const struct posix_reader *)handle;
    ssize_t read_size = 1;
    while (length && (read_size = pread(reader->fd, buf_reserve(out, length), length, offset)) > 0) {
        out->len += (size_t)read_size;
        length -= (size_t)read_size;
        offset += read_size;
    }
    if (read_size < 0)
        return new_read_error(reader->storage, handle->name, errno);
    return !length && is_unchanged(reader) ? NULL : storage_new_changed_error(reader->storage, handle->name);
}

static void close_reader(struct storage_reader *handle)
{
    close(((struct posix_reader *)handle)->fd);
    free(handle);
}

static struct error *open_reader(struct storage *storage, const struct storage_object *object,
                                 struct storage_reader **out)
{
    int fd = open(object->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno == ENOENT ? storage_new_changed_error(storage, object->path)
                               : new_read_error(storage, object->path, errno);
    struct posix_reader *reader = mem_new(sizeof(*reader));
    *reader =
        (struct posix_reader){{object->path, object->size, READ_BYTES, read_range, close_reader}, storage, object, fd};
    *out = &reader->reader;
    return NULL;
}

static struct error *open_storage(const struct storage_config *config, struct storage_settings settings,
                                  struct storage **out)
{
    struct posix_storage *posix = mem_new(sizeof(*posix));
    *posix = (struct posix_storage){{&storage_posix, settings, ""}, config};
    *out = &posix->storage;
    return NULL;
}

static void close_storage(struct storage *storage)
{
    free(storage);
}

const struct storage_driver storage_posix = {
    .staged_lifetime_ms = INT64_MAX,
    .open = open_storage,
    .close = close_storage,
    .stat = stat_file,
    .list = list_files,
    .open_reader = open_reader,
    .check_writable = posix_check_writable,
    .open_writer = posix_open_writer,
    .recover = posix_recover_upload,
    .discard = posix_discard_upload,
};
