/* One statement at a time, through the SQL API: submitted, polled and, if necessary, cancelled. */
#pragma once

#include "drivers/client/rest/client.h"
#include "drivers/client/snowflake/config.h"

/* The caller sets `rest`, `config` and `model`, and zeroes the rest. */
struct sf_statement {
    struct rest_client *rest;
    const struct sf_session_config *config;
    const char *model;

    struct buf url; /* of its status and its result */
    bool running;
};

/* Runs `sql` to its end. `response` is its ResultSet, without the rows. */
struct error *sf_statement_run(struct sf_statement *statement, const char *sql, struct rest_response *response);

/* See rest_service.classify_response. */
struct error *sf_statement_classify_response(const struct sf_statement *statement, const struct rest_request *request,
                                             struct rest_response *response);

/* Cancels the statement if it is running. */
void sf_statement_close(struct sf_statement *statement);
