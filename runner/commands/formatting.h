/* Output that several commands share. */
#pragma once

#include "runner/commands/text_table.h"
#include "runner/ledger/status.h"

void json_put_time(struct buf *out, const char *name, int64_t ms); /* null for 0 */

/* Adds the members that describe a key whose outcome is KEY_REJECTED. */
void json_put_rejection(struct buf *out, const struct key_status *key);

void text_table_add_next_retry(struct text_table *table, const struct key_status *key);

/* Appends an HTTP request, indented, with a long body truncated. */
void write_request_text(struct buf *out, const char *request);
