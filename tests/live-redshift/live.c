/* The real service. Nothing is written there. */
#include "tests/support/conformance.h"

#define KEYS "url: '${env:REDSHIFT_URL}', password: '${env:REDSHIFT_PASSWORD}'"

Test(live_redshift, values)
{
    assert_text(get_first_record(KEYS,
                                 "SELECT 1 AS a, 9007199254740993::bigint AS b, 12.5::decimal(10, 2) AS c,"
                                 " 0.30000000000000004::float8 AS d, '2025-01-01 02:00:01.000003+02'::timestamptz AS e,"
                                 " JSON_PARSE('{\"n\": [1]}') AS f, FROM_HEX('00ff10') AS g",
                                 ""),
                "{\"a\":1,\"b\":\"9007199254740993\",\"c\":\"12.50\",\"d\":0.30000000000000004,"
                "\"e\":\"2025-01-01T00:00:01.000003Z\",\"f\":{\"n\":[1]},\"g\":\"AP8Q\"}");
}

Test(live_redshift, cursor)
{
    struct receiver *api = receiver_start((struct receiver_options){0});
    write_query_model(KEYS,
                      "SELECT 1 AS id, '2025-01-01'::timestamptz AS seen UNION ALL SELECT 2, '2025-01-02'::timestamptz",
                      api, "primaryKey: id, cursor: {column: seen},");
    assert_ok(spillway(RUN), "added=2");
    assert_ok(spillway(RUN), "read=1 unchanged=1");
}
