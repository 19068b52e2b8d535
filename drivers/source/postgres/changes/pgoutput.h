/* Decodes the messages of the pgoutput plugin, protocol version 2, with values in text format. */
#pragma once

#include "base/buf.h"

enum pgoutput_type {
    PGOUTPUT_BEGIN = 'B',
    PGOUTPUT_COMMIT = 'C',
    PGOUTPUT_ORIGIN = 'O',
    PGOUTPUT_RELATION = 'R',
    PGOUTPUT_TYPE = 'Y',
    PGOUTPUT_INSERT = 'I',
    PGOUTPUT_UPDATE = 'U',
    PGOUTPUT_DELETE = 'D',
    PGOUTPUT_TRUNCATE = 'T',
    PGOUTPUT_STREAM_START = 'S',
    PGOUTPUT_STREAM_STOP = 'E',
    PGOUTPUT_STREAM_COMMIT = 'c',
    PGOUTPUT_STREAM_ABORT = 'A',
};

enum pgoutput_value_kind { PGOUTPUT_NULL = 'n', PGOUTPUT_UNCHANGED_TOAST = 'u', PGOUTPUT_TEXT = 't' };

struct pgoutput_value {
    enum pgoutput_value_kind kind;
    struct span text;
};

/* Validated, still encoded items: the values of a tuple, the columns of a relation, or the OIDs of a TRUNCATE. */
struct pgoutput_list {
    bool is_present;
    size_t count;
    struct span data;
};

/* Points into the decoded bytes. */
struct pgoutput_message {
    enum pgoutput_type type;
    uint32_t xid;
    uint32_t aborted_xid; /* STREAM_ABORT: `xid`, or one of its subtransactions */
    uint64_t commit_lsn;  /* the start of the commit record */
    uint64_t end_lsn;     /* the end of the commit record */
    uint32_t relation_oid;
    struct pgoutput_list old_tuple;
    struct pgoutput_list new_tuple;
    struct pgoutput_list columns;
    struct pgoutput_list truncated_oids;
};

/* `is_streaming` is true between STREAM_START and STREAM_STOP. Returns false if `data` is malformed. */
bool pgoutput_decode(struct span data, bool is_streaming, struct pgoutput_message *message);

struct pgoutput_value pgoutput_get_value(const struct pgoutput_list *tuple, size_t index);

/* Returns the index of the column `name`, or -1. Sets `*is_identity` if it is part of the replica identity. */
int pgoutput_find_column(const struct pgoutput_list *columns, const char *name, bool *is_identity);

bool pgoutput_contains_oid(const struct pgoutput_list *oids, uint32_t oid);
