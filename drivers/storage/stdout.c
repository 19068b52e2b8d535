/* Standard output as a storage that keeps nothing. */
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/file.h"
#include "drivers/storage/storage.h"

/* A pipe that polls as writable accepts PIPE_BUF bytes without blocking, so a stalled reader cannot block the run. */
static struct error *write_stdout(struct storage_writer *writer, struct span bytes)
{
    (void)writer;
    struct error *err = NULL;
    for (struct unpack rest = unpack_from_span(bytes); rest.remaining && !(err = cancel_check());) {
        if (poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, CANCEL_POLL_MS) <= 0)
            continue;
        int error_number = file_write(STDOUT_FILENO, unpack_bytes(&rest, MIN(rest.remaining, PIPE_BUF)));
        if (error_number)
            return error_new(ERROR_DESTINATION, RETRY_LATER, "check the program or file that receives the output",
                             "cannot write to stdout: %s", strerror(error_number));
    }
    return err;
}

static void close_writer(struct storage_writer *writer)
{
    free(writer);
}

static struct error *open_writer(struct storage *storage, const struct storage_upload *upload,
                                 struct storage_writer **writer)
{
    (void)storage;
    (void)upload;
    *writer = mem_new(sizeof(**writer));
    **writer = (struct storage_writer){.write = write_stdout, .close = close_writer};
    return NULL;
}

static struct error *open_storage(const struct storage_config *config, struct storage_settings settings,
                                  struct storage **storage)
{
    (void)config;
    *storage = mem_new(sizeof(**storage));
    **storage = (struct storage){&storage_stdout, settings, ""};
    return NULL;
}

static void close_storage(struct storage *storage)
{
    free(storage);
}

const struct storage_driver storage_stdout = {.open = open_storage, .close = close_storage, .open_writer = open_writer};
