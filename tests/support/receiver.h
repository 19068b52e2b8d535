/* A mock API that stores the last record for each key. It accepts JSON arrays, NDJSON and single objects. A DELETE, or
 * a request whose path contains /delete, deletes the keys. */
#pragma once

#include "tests/support/server.h"

struct receiver_options {
    const char *key; /* "id" by default; "a,b" for several fields, whose values are then joined with | */
    /* `server.handler` is optional and sees each request first. The records are kept if it leaves a 2xx status, even
     * with a fault: that is a request that was applied but whose response was lost. */
    struct server_options server;
    bool ignores_case;  /* keys that differ only in ASCII letter case and outer spaces are one record */
    bool merges_fields; /* a record is a JSON merge patch of the stored one */
    bool count_only;    /* for big runs: counts the lines of NDJSON and keeps nothing */
};

struct receiver {
    struct server *server;
    const char *url;        /* http://127.0.0.1:PORT/rows */
    const char *delete_url; /* http://127.0.0.1:PORT/rows/delete */
    struct receiver_store *store;
};

struct receiver *receiver_start(struct receiver_options options) NEVER_NULL;
void receiver_set_handler(struct receiver *receiver, server_handler *handler, void *context);

/* Applies `request`, from receiver_get_request, now: the API processes it late, whatever it answered. */
void receiver_apply_request(struct receiver *receiver, const struct request *request);

const char *receiver_get(struct receiver *receiver, const char *key);        /* the record's JSON, or NULL */
size_t receiver_get_size(struct receiver *receiver);                         /* keys that it holds now */
size_t receiver_get_record_count(struct receiver *receiver);                 /* records and deletes applied in total */
int receiver_get_delivery_count(struct receiver *receiver, const char *key); /* the same, for one key */

/* Keys are sorted by length, then by bytes, which is numeric order for numbers. */
const char *receiver_dump(struct receiver *receiver) NEVER_NULL;         /* every record, each ended by a newline */
const char *receiver_take_changes(struct receiver *receiver) NEVER_NULL; /* "-3 +1 +2": changes since the last call */

/* Every request, including rejected ones, counted from 0. The copy lasts until the test ends. */
size_t receiver_get_request_count(struct receiver *receiver);
const struct request *receiver_get_request(struct receiver *receiver, size_t index) NEVER_NULL;
