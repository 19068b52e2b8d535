/* Against BigQuery itself: a source.url, and the content of a service account's key. */
#include "tests/support/warehouse/live.h"

#define KEYS "url: '${env:SPILLWAY_LIVE_BIGQUERY_URL}', serviceAccount: '${env:SPILLWAY_LIVE_BIGQUERY_KEY}'"

Test(live, values)
{
    const char *query =
        "SELECT 9007199254740993 AS big, NUMERIC '-12345678901234567.891' AS exact, 0.1 + 0.2 AS ratio, TRUE AS flag,"
        " b'\\x00\\xff\\x10' AS bytes, DATE '1969-12-31' AS born, TIME '12:30:00.5' AS clock,"
        " DATETIME '2025-01-01 00:00:01' AS wall, TIMESTAMP '2025-01-01 02:00:01.000003+02' AS instant,"
        " JSON '[1, null]' AS doc, [STRUCT(1 AS n, ['a'] AS tags)] AS list, CAST(NULL AS STRING) AS absent";
    assert_text(get_first_record(KEYS, query, ""),
                "{\"big\":\"9007199254740993\",\"exact\":\"-12345678901234567.891\",\"ratio\":0.30000000000000004,"
                "\"flag\":true,\"bytes\":\"AP8Q\",\"born\":\"1969-12-31\",\"clock\":\"12:30:00.5\","
                "\"wall\":\"2025-01-01T00:00:01\",\"instant\":\"2025-01-01T00:00:01.000003Z\",\"doc\":[1,null],"
                "\"list\":[{\"n\":\"1\",\"tags\":[\"a\"]}],\"absent\":null}");
}

Test(live, reads)
{
    live_check_reads(KEYS, "SELECT id, CONCAT('Zoë\\'s \\\\ ', CAST(id AS STRING)) AS name,"
                           " TIMESTAMP_ADD(TIMESTAMP '2025-01-01', INTERVAL id MICROSECOND) AS seen"
                           " FROM UNNEST(GENERATE_ARRAY(1, 200000)) AS id");
}
