/* Lines are written to a record file, which is then corrupted at an offset taken from the input. A record is read as it
 * was written, or not at all. */
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "spool/record_file.h"
#include "tests/fuzz/targets/fuzz.h"

/* False if the file is as it was. */
static bool corrupt_file(const char *parent, size_t at, char bits)
{
    char *pattern = mem_printf("%s/*/*", parent);
    glob_t files;
    must(glob(pattern, 0, NULL, &files) == 0);
    int fd = open(files.gl_pathv[0], O_RDWR);
    char byte = 0;
    bool reached = pread(fd, &byte, 1, (off_t)at) == 1;
    byte ^= bits;
    must(!reached || (bits ? pwrite(fd, &byte, 1, (off_t)at) == 1 : ftruncate(fd, (off_t)at) == 0));
    close(fd);
    globfree(&files);
    free(pattern);
    return reached;
}

void fuzz_spool(struct span input)
{
    if (input.len < 2)
        return;

    char *parent = mem_printf("%s/spillway-fuzz.XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    struct spool *spool = NULL;
    /* A tight limit, so that later blocks are compressed. */
    int64_t limit = 0;
    for (struct span rest = input; rest.len;)
        limit += (int64_t)fuzz_line(&rest).len + 4;
    must(mkdtemp(parent) && fuzz_ok(spool_open(parent, limit, &spool)));
    struct record_file *records =
        record_file_new(spool, (struct record_file_format){.block_size = 64, .compressed = true});
    for (struct span rest = input; rest.len;)
        must(fuzz_ok(record_file_append(records, fuzz_line(&rest))));
    must(fuzz_ok(record_file_flush(records)));
    bool is_corrupt = corrupt_file(parent, (uint8_t)input.data[0], input.data[1]);

    struct record_file_reader reader = record_file_reader_init(records);
    bool was_detected = false;
    for (uint64_t number = 0; input.len; number++) {
        struct span record;
        struct span line = fuzz_line(&input);
        bool read = fuzz_ok(record_file_read(&reader, number, &record));
        must(!read || span_equal(record, line));
        was_detected |= !read;
    }
    must(was_detected == is_corrupt);
    record_file_reader_free(&reader);
    record_file_free(records);
    spool_close(spool);
    rmdir(parent);
    free(parent);
}
