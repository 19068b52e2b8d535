/* Against Snowflake itself: a source.url that names a warehouse, and the content of an unencrypted private key. */
#include "tests/support/warehouse/live.h"

#define KEYS "url: '${env:SPILLWAY_LIVE_SNOWFLAKE_URL}', privateKey: '${env:SPILLWAY_LIVE_SNOWFLAKE_KEY}'"

Test(live, values)
{
    const char *query =
        "SELECT 7::NUMBER(9) AS small, 9007199254740993::INT AS big, 12.5::NUMBER(10, 2) AS price,"
        " 0.1::FLOAT + 0.2::FLOAT AS ratio, '-inf'::FLOAT AS endless, 'NaN'::FLOAT AS nan, TRUE AS flag,"
        " TO_BINARY('00ff10', 'HEX') AS bytes, '1969-12-31'::DATE AS born, '12:30:00.5'::TIME AS clock,"
        " '1969-12-31 23:59:59.75'::TIMESTAMP_NTZ AS wall,"
        " '2025-01-01 02:00:01.000000003 +02:00'::TIMESTAMP_TZ AS instant, ARRAY_CONSTRUCT(1, NULL, 'a') AS list";
    assert_text(get_first_record(KEYS, query, ""),
                "{\"SMALL\":7,\"BIG\":\"9007199254740993\",\"PRICE\":\"12.50\",\"RATIO\":0.30000000000000004,"
                "\"ENDLESS\":\"-Infinity\",\"NAN\":\"NaN\",\"FLAG\":true,\"BYTES\":\"AP8Q\",\"BORN\":\"1969-12-31\","
                "\"CLOCK\":\"12:30:00.5\",\"WALL\":\"1969-12-31T23:59:59.75\","
                "\"INSTANT\":\"2025-01-01T00:00:01.000000003Z\",\"LIST\":[1,null,\"a\"]}");
}

Test(live, reads)
{
    live_check_reads(KEYS,
                     "SELECT n AS \"id\", 'Zoë\\'s \\\\ ' || n AS \"name\","
                     " TO_TIMESTAMP_LTZ(1735689600000000 + n, 6) AS \"seen\" FROM"
                     " (SELECT ROW_NUMBER() OVER (ORDER BY SEQ4()) AS n FROM TABLE(GENERATOR(ROWCOUNT => 200000)))");
}
