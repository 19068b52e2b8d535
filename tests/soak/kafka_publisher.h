/* Publishes each change of the fixture's SQLite table to Kafka, a delete as a tombstone, and makes the topic the
 * model's source. */
#pragma once

#include "tests/support/sync_fixture.h"

#define KAFKA_PROJECTION "project: {columns: [{name: id, type: int}, {name: plan, type: string}]}"

struct kafka_publisher *publisher_start(struct sync_fixture *fixture) NEVER_NULL;
void publish_changes(struct kafka_publisher *publisher); /* the changes since the last call */

/* Call after each run or set of shards. Asserts that the new records reached the API in partition order. */
void assert_partition_order(struct kafka_publisher *publisher);
