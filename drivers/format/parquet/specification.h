/* The constants of parquet.thrift, from https://github.com/apache/parquet-format. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the codec copies little-endian numbers with memcpy");

#define PARQUET_MAGIC "PAR1"
#define PARQUET_ENCRYPTED_MAGIC "PARE"
#define PARQUET_MAGIC_BYTES 4

enum physical_type {
    PHYSICAL_GROUP = -1,
    PHYSICAL_BOOLEAN,
    PHYSICAL_INT32,
    PHYSICAL_INT64,
    PHYSICAL_INT96,
    PHYSICAL_FLOAT,
    PHYSICAL_DOUBLE,
    PHYSICAL_BYTE_ARRAY,
    PHYSICAL_FIXED_LEN_BYTE_ARRAY,
};

enum repetition { REPETITION_REQUIRED, REPETITION_OPTIONAL, REPETITION_REPEATED };

/* The field ids of the LogicalType union. */
enum logical_type {
    LOGICAL_NONE,
    LOGICAL_STRING,
    LOGICAL_MAP,
    LOGICAL_LIST,
    LOGICAL_ENUM,
    LOGICAL_DECIMAL,
    LOGICAL_DATE,
    LOGICAL_TIME,
    LOGICAL_TIMESTAMP,
    LOGICAL_INTERVAL, /* reserved: it exists only as a converted type */
    LOGICAL_INTEGER,
    LOGICAL_NULL,
    LOGICAL_JSON,
    LOGICAL_BSON,
    LOGICAL_UUID,
    LOGICAL_FLOAT16,
    LOGICAL_VARIANT,
};

enum time_unit { UNIT_MILLIS = 1, UNIT_MICROS, UNIT_NANOS };

enum parquet_encoding {
    PARQUET_PLAIN,
    PARQUET_PLAIN_DICTIONARY = 2,
    PARQUET_RLE,
    PARQUET_BIT_PACKED,
    PARQUET_DELTA_BINARY_PACKED,
    PARQUET_DELTA_LENGTH_BYTE_ARRAY,
    PARQUET_DELTA_BYTE_ARRAY,
    PARQUET_RLE_DICTIONARY,
    PARQUET_BYTE_STREAM_SPLIT,
};

enum page_codec { CODEC_NONE, CODEC_SNAPPY, CODEC_GZIP, CODEC_LZO, CODEC_BROTLI, CODEC_LZ4, CODEC_ZSTD, CODEC_LZ4_RAW };

enum page_type { PAGE_DATA, PAGE_INDEX, PAGE_DICTIONARY, PAGE_DATA_V2 };

struct parquet_type {
    enum physical_type physical;
    int32_t length; /* of a FIXED_LEN_BYTE_ARRAY */
    enum logical_type logical;
    int32_t precision; /* LOGICAL_DECIMAL */
    int32_t scale;
    enum time_unit unit; /* LOGICAL_TIME and LOGICAL_TIMESTAMP */
    bool is_utc;
    int32_t bit_width; /* LOGICAL_INTEGER */
    bool is_unsigned;
};

/* The size of a PLAIN value; 0 for a BOOLEAN or a BYTE_ARRAY. */
static inline uint32_t parquet_get_value_width(const struct parquet_type *type)
{
    switch (type->physical) {
    case PHYSICAL_INT32:
    case PHYSICAL_FLOAT:
        return 4;
    case PHYSICAL_INT64:
    case PHYSICAL_DOUBLE:
        return 8;
    case PHYSICAL_INT96:
        return 12;
    case PHYSICAL_FIXED_LEN_BYTE_ARRAY:
        return (uint32_t)type->length;
    default:
        return 0;
    }
}

static inline int64_t parquet_get_ticks_per_second(enum time_unit unit)
{
    return unit == UNIT_MILLIS ? 1000 : unit == UNIT_MICROS ? 1000000 : 1000000000;
}
