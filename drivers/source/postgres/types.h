/* The structure of a PostgreSQL type, as far as decoding needs it. */
#pragma once

#include "base/value.h"
#include "drivers/client/postgres/connection.h"

enum pg_kind {
    PG_BOOL,
    PG_INT2,
    PG_INT4,
    PG_OID,
    PG_INT8,
    PG_FLOAT4,
    PG_FLOAT8,
    PG_NUMERIC,
    PG_TEXT,
    PG_ENUM,
    PG_UUID,
    PG_BYTES,
    PG_DATE,
    PG_TIME,
    PG_TIMESTAMP,
    PG_INSTANT,
    PG_JSON,
    PG_JSONB,
    PG_ARRAY,
    /* The binary form of the rest is not read. */
    PG_RECORD,
    PG_ANONYMOUS, /* a record, or an array of them, whose fields are known only to the running query */
    PG_STRING,    /* an extension's text type */
    PG_SUPER,     /* Redshift's JSON, which has to be checked */
    PG_OTHER,
};

struct pg_field {
    struct span label;
    const struct pg_type *type;
};

struct pg_type {
    Oid oid;
    enum pg_kind kind;
    const char *name; /* as a cast takes it */

    const struct pg_type *element;
    char delimiter; /* between elements, in text */

    const struct pg_field *fields;
    size_t field_count;
};

/* The caller sets `pg` and `pool`, and zeroes the rest. */
struct pg_catalog {
    struct pg_connection *pg;
    struct pool *pool;
    struct pg_known_type *known;
};

const struct pg_type *pg_find_builtin_type(Oid oid); /* NULL if it is not one of the common scalars */

/* A domain gives its base type. */
struct error *pg_find_type(struct pg_catalog *catalog, Oid oid, const struct pg_type **type);

/* Column `index` of a described statement. */
struct column pg_column(struct pool *pool, const PGresult *description, int index, const struct pg_type *type);
