#include "drivers/destination/http/url_verification.h"

#include <assert.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/url.h"
#include "drivers/destination/http/dispatch.h"
#include "drivers/destination/http/error_detail.h"
#include "drivers/destination/http/outcome.h"

static bool is_deferred_as_not_found(const struct batch *batch)
{
    return batch->history.deferred_status == 404 || batch->history.deferred_status == 410;
}

/* The record may have been deleted or merged at the API, so a lookup can find its new id or show that it is gone. */
static bool has_stale_remote_id(const struct pass *pass, const struct batch *batch)
{
    return batch->route->kind == ENDPOINT_UPDATES && batch->route->endpoint->uses.remote_id &&
           pass->routes[ENDPOINT_LOOKUPS].endpoint && !batch->changes[0].is_unconfirmed;
}

static struct error *resolve_not_found(struct pass *pass, struct batch *batch, long status, struct span response)
{
    if (batch->route->kind == ENDPOINT_ROWS || batch->route->kind == ENDPOINT_UPDATES)
        return outcome_isolate(pass, batch, status, response);
    batch->history.deferred_status = 0;
    return outcome_succeed(pass, batch);
}

/* Sets route->url_state from the store. With `has_succeeded`, stores that the URL is verified. */
static struct error *update_url_state(struct pass *pass, struct route *route, bool has_succeeded)
{
    struct key_value_store *store = pass->settings->store;
    if (route->url_state == URL_VERIFIED || (route->url_state == URL_UNVERIFIED && !has_succeeded))
        return NULL;
    char *origin = url_get_origin(route->endpoint->url);
    uint64_t url_hash = node_hash(hash_span(span_from_string(origin)), node_get(route->endpoint->node, "url"));
    char *name = mem_printf("url answered %016llx", (unsigned long long)url_hash);
    struct buf value = {0};
    struct error *err = store ? store->load(store, name, &value) : NULL;
    if (!err && store && has_succeeded && !value.len)
        err = store->save(store, name, span_from_string("yes"));
    route->url_state = has_succeeded || value.len ? URL_VERIFIED : URL_UNVERIFIED;
    buf_free(&value);
    free(name);
    free(origin);
    return err;
}

struct error *url_verification_record_success(struct pass *pass, struct route *route)
{
    if (!route->endpoint->url_template.is_per_row || route->url_state == URL_VERIFIED || pass->is_stopping)
        return NULL;
    struct error *err = update_url_state(pass, route, true);
    for (struct batch *next = pass->queue.first; next && !err;) {
        struct batch *batch = next;
        next = next->next;
        if (batch->route != route || !is_deferred_as_not_found(batch))
            continue;
        batch_queue_remove(&pass->queue, batch);
        err = resolve_not_found(pass, batch, batch->history.deferred_status, span_from_string("not found"));
    }
    return err;
}

struct error *url_verification_record_not_found(struct pass *pass, struct batch *batch, long status,
                                                struct span response)
{
    const struct change *change = &batch->changes[0];
    if (has_stale_remote_id(pass, batch))
        return dispatch_batch_to_lookup(pass, batch);
    /* A lookup of a create in doubt may be the first request to its URL, and must not block that create. */
    bool is_create_lookup = batch->route->kind == ENDPOINT_LOOKUPS && pass->mode == PASS_DELIVER &&
                            change->op != OP_REMOVE && (change->is_unconfirmed || change->remote_id.len);
    struct error *err = pass->is_stopping ? NULL : update_url_state(pass, batch->route, false);
    if (!err && (batch->route->url_state == URL_VERIFIED || is_create_lookup))
        return resolve_not_found(pass, batch, status, response);
    outcome_defer(pass, batch, status, response);
    return err;
}

struct error *url_verification_resolve_stall(struct pass *pass)
{
    const struct batch *first = pass->queue.first;
    assert(first);
    for (struct batch *batch = pass->queue.first; batch; batch = batch->next) {
        const struct change *change = &batch->changes[0];
        if (!is_deferred_as_not_found(batch) ||
            (pass->mode != PASS_LOOK_UP && (change->op != OP_REMOVE || !change->is_unconfirmed)))
            continue;
        batch_queue_remove(&pass->queue, batch);
        return outcome_isolate(
            pass, batch, batch->history.deferred_status,
            span_from_string("not found, by a URL that has never answered 2xx: the row may never have arrived"));
    }
    return error_detail_attach(outcome_new_status_error(first->route, first->route->endpoint->method,
                                                        first->history.deferred_status, RETRY_NEVER, NULL),
                               first, buf_get_span(&first->deferred_response));
}
