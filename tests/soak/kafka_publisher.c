#include "tests/soak/kafka_publisher.h"

#include "tests/kafka/topic.h"

enum { PARTITIONS = 3, IDS_MAX = 1 << 16 };

struct kafka_publisher {
    struct sync_fixture *fixture;
    struct topic *topic;
    int64_t latest[IDS_MAX]; /* the number of each id's last message */
    bool arrived[IDS_MAX];
    int64_t reached[PARTITIONS]; /* the highest number that has arrived */
    size_t requests;             /* those that have been checked */
    int token;                   /* of the runs since */
};

struct kafka_publisher *publisher_start(struct sync_fixture *fixture)
{
    static struct kafka_publisher publisher;
    publisher.fixture = fixture;
    publisher.token = fixture->token;
    publisher.topic = topic_start(PARTITIONS, "id");
    fixture->source_keys = format_text("url: '%s'", publisher.topic->url);
    fixture->query = NULL;
    db_exec(fixture->db, "CREATE TABLE outbox AS SELECT id, plan FROM t;"
                         "CREATE TRIGGER i AFTER INSERT ON t BEGIN INSERT INTO outbox VALUES (new.id, new.plan); END;"
                         "CREATE TRIGGER u AFTER UPDATE ON t BEGIN INSERT INTO outbox VALUES (new.id, new.plan); END;"
                         "CREATE TRIGGER d AFTER DELETE ON t BEGIN INSERT INTO outbox VALUES (old.id, '-'); END");
    publish_changes(&publisher);
    return &publisher;
}

void publish_changes(struct kafka_publisher *publisher)
{
    struct test_db *db = publisher->fixture->db;
    const char *rows = db_query(db, "SELECT id, plan FROM outbox ORDER BY rowid");
    for (char *end = NULL; *rows; rows = end + strlen("|a")) {
        int id = (int)strtol(rows, &end, 10);
        assert_that(id < IDS_MAX);
        produce(publisher->topic, id % PARTITIONS, format_text("%d", id),
                end[1] == '-' ? NULL : format_text("{'id':%d,'plan':'%c'}", id, end[1]));
        publisher->latest[id] = publisher->topic->produced;
    }
    db_exec(db, "DELETE FROM outbox");
}

static void record_arrival(struct kafka_publisher *publisher, long id)
{
    check(publisher->latest[id] > publisher->reached[id % PARTITIONS],
          "%ld came after a later message of its partition", id);
    publisher->reached[id % PARTITIONS] = publisher->latest[id];
    publisher->arrived[id] = true;
}

/* Only a message that has arrived before may come late, and removals go first. A keyed run leaves out the messages that
 * change nothing, which a later one may have to send, so there the order holds within each run. */
void assert_partition_order(struct kafka_publisher *publisher)
{
    struct sync_fixture *fixture = publisher->fixture;
    if (fixture->key) {
        memset(publisher->arrived, 0, sizeof(publisher->arrived));
        memset(publisher->reached, 0, sizeof(publisher->reached));
    }
    const char *changes = format_text("%s ", receiver_take_changes(fixture->api));
    const char *token = format_text("Bearer shop-token-%d", publisher->token);
    for (; publisher->requests < receiver_get_request_count(fixture->api); publisher->requests++) {
        const struct request *request = receiver_get_request(fixture->api, publisher->requests);
        if (strstr(request->target, "/delete") || strcmp(request_get_header(request, "Authorization"), token) != 0)
            continue;
        for (const char *at = request->body.data; (at = strstr(at, "\"id\":")); at++) {
            long id = strtol(at + strlen("\"id\":"), NULL, 10);
            if (!publisher->arrived[id] && strstr(changes, format_text("+%ld ", id)))
                record_arrival(publisher, id);
        }
    }
    for (const char *at = changes; (at = strchr(at, '+')); at++)
        assert_that(publisher->arrived[strtol(at, NULL, 10)]);
    publisher->token = fixture->token;
}
