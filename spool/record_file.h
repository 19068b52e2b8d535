/* Records of any size, written once and read in order, in checksummed blocks of a spool file. */
#pragma once

#include "spool/spool.h"

struct record_file;

struct record_file_format {
    size_t block_size; /* the minimum; a block ends with a complete record, and a reader holds one block */
    bool compressed;   /* with LZ4, once the spool is a quarter full */
};

struct record_file *record_file_new(struct spool *spool, struct record_file_format format) NEVER_NULL;
void record_file_free(struct record_file *file);

/* Starts a record: append its bytes to the returned buffer, which is the current block. The record is discarded unless
 * record_file_end_record follows. */
struct buf *record_file_begin_record(struct record_file *file) NEVER_NULL;
struct error *record_file_end_record(struct record_file *file);
struct error *record_file_append(struct record_file *file, struct span record);

/* Writes the current block. Only flushed records can be read. */
struct error *record_file_flush(struct record_file *file);
uint64_t record_file_get_count(const struct record_file *file);

/* A file may have several readers. */
struct record_file_reader {
    const struct record_file *file;
    struct buf block;
    struct buf compressed_block;
    struct unpack unread;
    uint64_t next; /* the number of the first record in `unread` */
    uint64_t end;  /* the number of the first record after `block` */
};

static inline struct record_file_reader record_file_reader_init(const struct record_file *file)
{
    return (struct record_file_reader){.file = file};
}

/* Reads record `number`, counted from 0. `*record` is borrowed until the next call. Ascending order is fastest. */
struct error *record_file_read(struct record_file_reader *reader, uint64_t number, struct span *record);
void record_file_reader_free(struct record_file_reader *reader);
