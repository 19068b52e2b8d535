#include "runner/commands/state_snapshot.h"

struct error *state_snapshot_open(struct state_snapshot *snapshot, const struct invocation *invocation, bool all_models)
{
    const struct model *model = &invocation->model;
    *snapshot = (struct state_snapshot){.stream = model->source ? model->source->stream : NULL};
    struct error *err = state_open(&model->state, false, &snapshot->state);
    if (!err)
        err = spool_open(invocation->run_options.spool_directory, model->spool_limit, &snapshot->spool);
    return err ? err : state_read_ledgers(snapshot->state, all_models, &snapshot->rows);
}

void state_snapshot_close(struct state_snapshot *snapshot)
{
    ledger_rows_free(&snapshot->rows);
    spool_close(snapshot->spool);
    state_close(snapshot->state);
}

struct ledger_query state_snapshot_make_query(const struct state_snapshot *snapshot, key_visitor *visit, void *context)
{
    return (struct ledger_query){.state = snapshot->state,
                                 .spool = snapshot->spool,
                                 .rows = &snapshot->rows,
                                 .stream = snapshot->stream,
                                 .visit = visit,
                                 .context = context};
}
