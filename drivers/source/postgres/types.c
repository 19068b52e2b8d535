#include "drivers/source/postgres/types.h"

#include <stdlib.h>

#define RECORD_OID 2249
#define RECORD_ARRAY_OID 2287
#define TYPMOD_OFFSET 4

struct pg_known_type {
    struct pg_known_type *next;
    Oid oid;
    const struct pg_type *type;
};

static const struct pg_type builtins[] = {
    {16, PG_BOOL, .name = "boolean"},
    {17, PG_BYTES, .name = "bytea"},
    {19, PG_TEXT, .name = "name"},
    {20, PG_INT8, .name = "bigint"},
    {21, PG_INT2, .name = "smallint"},
    {23, PG_INT4, .name = "integer"},
    {25, PG_TEXT, .name = "text"},
    {26, PG_OID, .name = "oid"},
    {114, PG_JSON, .name = "json"},
    {700, PG_FLOAT4, .name = "real"},
    {701, PG_FLOAT8, .name = "double precision"},
    {705, PG_TEXT, .name = "text"},
    {1042, PG_TEXT, .name = "bpchar"},
    {1043, PG_TEXT, .name = "varchar"},
    {1082, PG_DATE, .name = "date"},
    {1083, PG_TIME, .name = "time"},
    {1114, PG_TIMESTAMP, .name = "timestamp"},
    {1184, PG_INSTANT, .name = "timestamptz"},
    {1700, PG_NUMERIC, .name = "numeric"},
    {RECORD_OID, PG_ANONYMOUS, .name = "record"},
    {RECORD_ARRAY_OID, PG_ANONYMOUS, .name = "record[]"},
    {2950, PG_UUID, .name = "uuid"},
    {3802, PG_JSONB, .name = "jsonb"},
};

const struct pg_type *pg_find_builtin_type(Oid oid)
{
    for (size_t i = 0; i < COUNT(builtins); i++) {
        if (builtins[i].oid == oid)
            return &builtins[i];
    }
    return NULL;
}

/* One row, or for a composite type one for each field. */
static const char type_query[] =
    "SELECT pg_catalog.format_type(t.oid, NULL), t.typtype, t.typcategory, t.typbasetype, e.oid, e.typdelim,"
    " a.attname, a.atttypid FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_type e ON e.oid = t.typelem"
    " AND e.typarray = t.oid LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = t.typrelid AND a.attnum > 0"
    " AND NOT a.attisdropped WHERE t.oid = $1 ORDER BY a.attnum";
enum { NAME, SORT, CATEGORY, BASE, ELEMENT, DELIMITER, FIELD_NAME, FIELD_TYPE };

static Oid get_oid(const PGresult *result, int row, int column)
{
    return (Oid)strtoul(PQgetvalue(result, row, column), NULL, 10);
}

static struct error *find_fields(struct pg_catalog *catalog, const PGresult *result, struct pg_type *type)
{
    int count = PQgetisnull(result, 0, FIELD_NAME) ? 0 : PQntuples(result);
    struct pg_field *fields = pool_new(catalog->pool, (size_t)count * sizeof(*fields));
    struct error *err = NULL;
    for (int i = 0; !err && i < count; i++) {
        fields[i].label = column_new(catalog->pool, PQgetvalue(result, i, FIELD_NAME), TYPE_ANY).label;
        err = pg_find_type(catalog, get_oid(result, i, FIELD_TYPE), &fields[i].type);
    }
    type->kind = PG_RECORD;
    type->fields = fields;
    type->field_count = (size_t)count;
    return err;
}

static struct error *make_type(struct pg_catalog *catalog, const PGresult *result, Oid oid, const struct pg_type **out)
{
    if (!PQntuples(result))
        return error_new(ERROR_SOURCE, RETRY_LATER, "try again", "a column's type was dropped during the run");
    char sort = *PQgetvalue(result, 0, SORT);
    if (sort == 'd')
        return pg_find_type(catalog, get_oid(result, 0, BASE), out);
    struct pg_type *type = pool_new(catalog->pool, sizeof(*type));
    *type = (struct pg_type){oid, PG_OTHER, .name = pool_copy_string(catalog->pool, PQgetvalue(result, 0, NAME))};
    *out = type;
    if (sort == 'c')
        return find_fields(catalog, result, type);
    if (get_oid(result, 0, ELEMENT)) {
        type->kind = PG_ARRAY;
        type->delimiter = *PQgetvalue(result, 0, DELIMITER);
        return pg_find_type(catalog, get_oid(result, 0, ELEMENT), &type->element);
    }
    if (sort == 'e')
        type->kind = PG_ENUM;
    else if (*PQgetvalue(result, 0, CATEGORY) == 'S')
        type->kind = PG_STRING;
    return NULL;
}

struct error *pg_find_type(struct pg_catalog *catalog, Oid oid, const struct pg_type **type)
{
    *type = pg_find_builtin_type(oid);
    for (const struct pg_known_type *known = catalog->known; known && !*type; known = known->next)
        *type = known->oid == oid ? known->type : NULL;
    if (*type)
        return NULL;
    const char *value = pool_printf(catalog->pool, "%u", oid);
    PGresult *result = NULL;
    int sent = PQsendQueryParams(catalog->pg->conn, type_query, 1, NULL, &value, NULL, NULL, 0);
    struct error *err = pg_finish(catalog->pg, sent, &result);
    if (!err)
        err = make_type(catalog, result, oid, type);
    PQclear(result);
    struct pg_known_type *known = pool_new(catalog->pool, sizeof(*known));
    *known = (struct pg_known_type){catalog->known, oid, *type};
    catalog->known = known;
    return err;
}

static struct column make_column(struct pool *pool, const char *name, const struct pg_type *type, int typmod)
{
    static const enum type types[] = {
        [PG_BOOL] = TYPE_BOOL,       [PG_INT2] = TYPE_INT,        [PG_INT4] = TYPE_INT,
        [PG_OID] = TYPE_INT,         [PG_INT8] = TYPE_BIGINT,     [PG_FLOAT4] = TYPE_FLOAT,
        [PG_FLOAT8] = TYPE_FLOAT,    [PG_NUMERIC] = TYPE_DECIMAL, [PG_TEXT] = TYPE_TEXT,
        [PG_ENUM] = TYPE_OTHER,      [PG_UUID] = TYPE_UUID,       [PG_BYTES] = TYPE_BINARY,
        [PG_DATE] = TYPE_DATE,       [PG_TIME] = TYPE_TIME,       [PG_TIMESTAMP] = TYPE_TIMESTAMP,
        [PG_INSTANT] = TYPE_INSTANT, [PG_JSON] = TYPE_JSON,       [PG_JSONB] = TYPE_JSON,
        [PG_ARRAY] = TYPE_JSON,      [PG_RECORD] = TYPE_JSON,     [PG_ANONYMOUS] = TYPE_JSON,
        [PG_STRING] = TYPE_TEXT,     [PG_SUPER] = TYPE_JSON,      [PG_OTHER] = TYPE_OTHER,
    };
    struct column column = column_new(pool, name, types[type->kind]);
    column.native = type->name;
    int modifier = typmod - TYPMOD_OFFSET;
    if (type->kind == PG_NUMERIC && modifier >= 0) {
        /* The scale is eleven bits with a sign. A negative one stands for zeros before the point. */
        int scale = ((modifier & 0x7ff) ^ 0x400) - 0x400;
        column.scale = MAX(scale, 0);
        column.precision = MAX((modifier >> 16) - MIN(scale, 0), scale);
    }
    if (type->kind == PG_ARRAY && type->element->kind != PG_ARRAY && type->element->kind != PG_RECORD) {
        struct column *element = pool_new(pool, sizeof(*element));
        *element = make_column(pool, name, type->element, typmod);
        column.element = element;
    }
    return column;
}

struct column pg_column(struct pool *pool, const PGresult *description, int index, const struct pg_type *type)
{
    return make_column(pool, PQfname(description, index), type, PQfmod(description, index));
}
