#include "tests/kafka/topic.h"

Test(gauges, report_the_lag)
{
    struct topic *topic = topic_start(1, "key");
    for (int i = 0; i < 3; i++)
        produce(topic, 0, format_text("%d", i), "1");
    write_topic_model(topic, "maxPerPartition: 2,", "metrics: {file: m.prom},");
    assert_ok(spillway(RUN), "read=2");
    assert_contains(read_test_file("m.prom"),
                    "\nspillway_lag_messages{tenant=\"default\",model=\"t\",shard=\"0\"} 1\n");
    assert_ok(spillway(RUN), "read=1");
    assert_contains(read_test_file("m.prom"), "\nspillway_lag_seconds{tenant=\"default\",model=\"t\",shard=\"0\"} 0\n");
}
