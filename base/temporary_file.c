#include "base/temporary_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"

int temporary_file_create(struct temporary_file *file, const char *path, mode_t mode)
{
    for (;;) {
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (fd < 0)
            return errno;
        flock(fd, LOCK_EX);
        /* Another process's sweep may remove the file between open and flock. */
        struct stat info;
        if (fstat(fd, &info) != 0 || info.st_nlink) {
            *file = (struct temporary_file){.path = mem_copy_string(path), .fd = fd};
            return 0;
        }
        close(fd);
    }
}

int temporary_file_rename(struct temporary_file *file, const char *path)
{
    file->is_renamed = rename(file->path, path) == 0;
    return file->is_renamed ? 0 : errno;
}

void temporary_file_close(struct temporary_file *file)
{
    if (!file->path)
        return;
    if (!file->is_renamed)
        unlink(file->path);
    close(file->fd);
    free(file->path);
    *file = (struct temporary_file){0};
}

int file_replace(const char *path, struct span content, mode_t mode)
{
    struct temporary_file file = {0};
    char *temporary_path = mem_printf("%s.%016" PRIx64, path, random_get_u64());
    int error_number = temporary_file_create(&file, temporary_path, 0600);
    if (!error_number)
        error_number = file_write(file.fd, content);
    if (!error_number)
        error_number = fchmod(file.fd, mode) == 0 ? temporary_file_rename(&file, path) : errno;
    temporary_file_close(&file);
    free(temporary_path);
    return error_number;
}

static void remove_files_in(int directory_fd)
{
    DIR *directory = fdopendir(fcntl(directory_fd, F_DUPFD_CLOEXEC, 0));
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));)
        unlinkat(directory_fd, entry->d_name, 0);
    closedir(directory);
}

static void remove_if_stale(int parent_fd, const char *name, mode_t type)
{
    int fd = openat(parent_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return;
    struct stat info;
    bool is_candidate =
        fstat(fd, &info) == 0 && (info.st_mode & S_IFMT) == type && (type != S_IFDIR || info.st_uid == geteuid());
    if (is_candidate && flock(fd, LOCK_SH | LOCK_NB) == 0) {
        if (type == S_IFDIR)
            remove_files_in(fd);
        unlinkat(parent_fd, name, type == S_IFDIR ? AT_REMOVEDIR : 0);
    }
    close(fd);
}

void temporary_file_sweep(const char *directory, const char *pattern, mode_t type)
{
    DIR *stream = opendir(directory);
    if (!stream)
        return;
    for (const struct dirent *entry; (entry = readdir(stream));) {
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            remove_if_stale(dirfd(stream), entry->d_name, type);
    }
    closedir(stream);
}
