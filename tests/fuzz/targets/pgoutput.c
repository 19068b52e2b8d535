/* A sequence of pgoutput messages, each behind its length, for table 1 (mapped by column "id") and table 2. */
#include "drivers/source/postgres/changes/collector.h"
#include "tests/fuzz/targets/fuzz.h"

void fuzz_pgoutput(struct span input)
{
    const struct table_mapping tables[] = {{"a", MAPPING_COLUMNS, {(const char *[]){"id"}, 1}, NULL},
                                           {"b", MAPPING_FULL_SCAN, {NULL, 0}, NULL}};
    struct pg_mapped_relation relations[] = {{.oid = 1, .table_index = 0, .table = &tables[0]},
                                             {.oid = 2, .table_index = 1, .table = &tables[1]}};
    const struct pg_snapshot snapshot = {.xmax = 8};
    struct pg_xid_list unresolved = {0};
    struct pg_collector collector = {.relations = relations,
                                     .relation_count = COUNT(relations),
                                     .limits = {.key_count = 4, .key_bytes = 64, .event_count = 8},
                                     .snapshot = &snapshot,
                                     .unresolved = &unresolved};
    struct unpack in = unpack_from_span(input);
    while (in.remaining && fuzz_ok(pg_collector_apply(&collector, unpack_span(&in)))) {
        must(collector.result.values.count <= collector.limits.key_count);
        must(pg_collector_get_safe_lsn(&collector) <= collector.decoded_lsn);
    }
    pg_collector_reset(&collector, 0);
}
