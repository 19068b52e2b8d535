/* The `source` section of a Kafka model. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "drivers/client/connection_config.h"

#define KAFKA_HAS_QUEUE_BACKOFF (RD_KAFKA_VERSION >= 0x02020000)

enum kafka_mechanism { MECHANISM_PLAIN, MECHANISM_SCRAM_SHA_256, MECHANISM_SCRAM_SHA_512 };
enum kafka_format { KAFKA_RAW, KAFKA_JSON, KAFKA_CSV, KAFKA_BINARY };
enum kafka_key_format { KEY_FORMAT_TEXT, KEY_FORMAT_BINARY };
enum kafka_gap { GAP_FAIL, GAP_SKIP };

struct kafka_config {
    struct connection_config connection;
    int mechanism;
    const struct node *properties;
    const char *start;
    const char *end;
    const char *group;
    int format;
    int key_format;
    const char *delimiter;
    int64_t max_per_partition;
    int64_t max_errors; /* -1 for no limit */
    int on_gap;

    /* Derived by kafka_check. */
    const char *brokers;
    const char *first_host;
    const char *topic;
    const char *user;
    bool tls;
    int64_t start_at; /* epoch milliseconds, or RD_KAFKA_OFFSET_BEGINNING, _END or _STORED */
    int64_t end_at;   /* epoch milliseconds, or RD_KAFKA_OFFSET_END */
};

extern const struct option_def kafka_options[];

void kafka_check(struct options_reader *reader, const struct node *section, void *config);

/* The client's settings. On failure too, the caller owns `*conf`. */
struct error *kafka_build_client_conf(const struct kafka_config *config, rd_kafka_conf_t **conf);
