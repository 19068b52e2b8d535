#include "runner/sync/policy.h"

static enum absent_key_rule get_absent_key_rule(const struct model *model)
{
    if (model->mode == MODE_MIRROR && !model->traits.requires_full_rewrite)
        return ABSENT_KEY_DELETE;
    return is_destination_rewritten(model) ? ABSENT_KEY_IMPLICIT_DELETE : ABSENT_KEY_KEEP;
}

struct sync_policy sync_policy_from_model(const struct model *model)
{
    const struct destination_traits *traits = &model->traits;
    bool is_stream = model_is_stream(model);
    return (struct sync_policy){
        .entries = {.absent_keys = get_absent_key_rule(model),
                    .accepts_deletes = model_sends_deletes(model),
                    .deletes_are_implicit = traits->requires_full_rewrite,
                    .sends_keys_once = model->mode == MODE_APPEND && !traits->requires_full_rewrite,
                    .looks_up_remote_ids = traits->looks_up_remote_ids},
        .is_keyless = model_is_keyless(model),
        .is_ordered = is_stream,
        .tracks_deferred_deletes = !is_stream && !traits->is_atomic,
        .repairs_late_requests = model->mode != MODE_APPEND && !model_prunes_keys(model),
        .repairs_key_aliases = !is_stream && model_sends_deletes(model) && !is_destination_rewritten(model) &&
                               !traits->duplicates_on_resend,
        .prunes_keys = model_prunes_keys(model),
    };
}
