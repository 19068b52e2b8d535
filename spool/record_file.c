/* A block is a series of records, each prefixed by its 32-bit length. Block offsets and checksums stay in memory, so
 * everything read from the disk is verified before use. */
#include "spool/record_file.h"

#include <lz4.h>
#include <stdlib.h>

#include "base/hash.h"

#define COMPRESS_USAGE_RATIO 0.25 /* of limits.spool */
#define LZ4_ACCELERATION 4

struct block {
    int64_t offset;
    uint64_t end; /* the number of the first record after it */
    uint64_t checksum;
    uint32_t size;
    uint32_t stored_size; /* less than `size` if it is compressed */
};

struct record_file {
    struct spool *spool;
    struct spool_file storage;
    struct record_file_format format;
    struct buf current_block;
    size_t complete_len; /* bytes of `current_block` that hold complete records */
    struct buf compressed_block;
    bool compressing;
    uint64_t count;
    struct block *blocks;
    size_t block_count;
};

struct record_file *record_file_new(struct spool *spool, struct record_file_format format)
{
    struct record_file *file = mem_new(sizeof(*file));
    file->spool = spool;
    file->format = format;
    return file;
}

void record_file_free(struct record_file *file)
{
    if (!file)
        return;
    spool_file_close(&file->storage);
    buf_free(&file->current_block);
    buf_free(&file->compressed_block);
    free(file->blocks);
    free(file);
}

static struct error *write_block(struct record_file *file)
{
    struct span stored = {file->current_block.data, file->complete_len};
    struct error *err = file->storage.spool ? NULL : spool_file_open(file->spool, &file->storage);
    if (err)
        return err;
    /* Writing to the page cache costs half as much as LZ4, so compress only when space is short. */
    file->compressing |= file->format.compressed && spool_get_usage_ratio(file->spool) > COMPRESS_USAGE_RATIO;
    if (file->compressing) {
        int len = LZ4_compress_fast(stored.data, buf_reserve(&file->compressed_block, stored.len), (int)stored.len,
                                    (int)stored.len - 1, LZ4_ACCELERATION);
        if (len > 0)
            stored = (struct span){file->compressed_block.data, (size_t)len};
    }
    file->blocks = mem_grow(file->blocks, file->block_count, sizeof(*file->blocks));
    file->blocks[file->block_count++] = (struct block){file->storage.size, file->count, hash_span(stored),
                                                       (uint32_t)file->complete_len, (uint32_t)stored.len};
    file->current_block.len = file->complete_len = 0;
    return spool_file_append(&file->storage, stored);
}

struct buf *record_file_begin_record(struct record_file *file)
{
    file->current_block.len = file->complete_len;
    buf_append(&file->current_block, &(uint32_t){0}, sizeof(uint32_t));
    return &file->current_block;
}

struct error *record_file_end_record(struct record_file *file)
{
    uint32_t len = (uint32_t)(file->current_block.len - file->complete_len - sizeof(len));
    memcpy(file->current_block.data + file->complete_len, &len, sizeof(len));
    file->complete_len = file->current_block.len;
    file->count++;
    return file->complete_len >= file->format.block_size ? write_block(file) : NULL;
}

struct error *record_file_append(struct record_file *file, struct span record)
{
    buf_append_span(record_file_begin_record(file), record);
    return record_file_end_record(file);
}

struct error *record_file_flush(struct record_file *file)
{
    struct error *err = file->complete_len ? write_block(file) : NULL;
    spool_file_trim(&file->storage);
    buf_free(&file->current_block);
    buf_free(&file->compressed_block);
    return err;
}

uint64_t record_file_get_count(const struct record_file *file)
{
    return file->count;
}

static struct error *load_block(struct record_file_reader *reader, uint64_t number)
{
    const struct record_file *file = reader->file;
    size_t low = 0;
    for (size_t high = file->block_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (file->blocks[middle].end > number)
            high = middle;
        else
            low = middle + 1;
    }
    reader->end = 0;
    if (low == file->block_count)
        return new_spool_corrupt_error();
    const struct block *block = &file->blocks[low];
    char *uncompressed = buf_reserve(&reader->block, block->size);
    char *stored =
        block->stored_size < block->size ? buf_reserve(&reader->compressed_block, block->stored_size) : uncompressed;
    struct error *err = spool_file_read(&file->storage, block->offset, stored, block->stored_size);
    if (err)
        return err;
    if (hash_span((struct span){stored, block->stored_size}) != block->checksum ||
        (stored != uncompressed &&
         LZ4_decompress_safe(stored, uncompressed, (int)block->stored_size, (int)block->size) != (int)block->size))
        return new_spool_corrupt_error();
    reader->unread = unpack_from_span((struct span){uncompressed, block->size});
    reader->next = low ? block[-1].end : 0;
    reader->end = block->end;
    return NULL;
}

struct error *record_file_read(struct record_file_reader *reader, uint64_t number, struct span *record)
{
    struct error *err = number < reader->next || number >= reader->end ? load_block(reader, number) : NULL;
    *record = (struct span){"", 0};
    for (; !err && reader->next <= number; reader->next++) {
        uint32_t len = 0;
        struct span header = unpack_bytes(&reader->unread, sizeof(len));
        if (header.len)
            memcpy(&len, header.data, sizeof(len));
        *record = unpack_bytes(&reader->unread, len);
    }
    return err;
}

void record_file_reader_free(struct record_file_reader *reader)
{
    buf_free(&reader->block);
    buf_free(&reader->compressed_block);
    reader->end = 0;
}
