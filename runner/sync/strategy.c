#include "runner/sync/strategy.h"

const struct sync_strategy *sync_strategy_select(const struct model *model)
{
    if (model_is_stream(model))
        return &stream_strategy;
    if (model->changes.is_enabled)
        return &change_capture_strategy;
    return model->key.count ? &keyed_strategy : &keyless_strategy;
}

void sync_strategy_close(struct session *session)
{
    const struct sync_strategy *strategy = sync_strategy_select(session->model);
    if (strategy->close)
        strategy->close(session);
}
