/* Parsers for the structs of parquet.thrift. Spans point into the input; invalid input sets `in->failed`. */
#pragma once

#include "base/buf.h"
#include "drivers/format/parquet/specification.h"

/* The footer's lists stay serialized and are parsed one element at a time, which takes no further memory. */
struct file_metadata {
    struct unpack schema;
    size_t schema_element_count;
    struct unpack row_groups;
    size_t row_group_count;
    int64_t row_count;
};

struct schema_element {
    struct span name;
    struct parquet_type type;
    enum repetition repetition;
    int32_t child_count;
};

struct row_group {
    struct unpack chunks;
    size_t chunk_count;
    int64_t row_count;
};

struct column_chunk {
    enum physical_type physical;
    enum page_codec codec;
    int64_t value_count;
    int64_t offset; /* of its first page */
    int64_t size;
    bool is_encrypted;
    bool is_external; /* stored in another file */
};

struct page_header {
    enum page_type type;
    int32_t uncompressed_size;
    int32_t compressed_size;
    bool has_checksum;
    uint32_t checksum;
    int32_t value_count;
    enum parquet_encoding encoding;

    /* PAGE_DATA */
    enum parquet_encoding definition_encoding;
    enum parquet_encoding repetition_encoding;

    /* PAGE_DATA_V2, whose levels are never compressed */
    int32_t definition_bytes;
    int32_t repetition_bytes;
    bool is_uncompressed;
};

struct file_metadata metadata_read_file(struct unpack *in);
struct schema_element metadata_read_schema_element(struct unpack *in);
struct row_group metadata_read_row_group(struct unpack *in);
struct column_chunk metadata_read_column_chunk(struct unpack *in);
struct page_header metadata_read_page_header(struct unpack *in);
