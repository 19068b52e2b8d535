/* Rows without a key: every run sends every row, and the ledger keeps only the last run's rejects. */
#include "base/hash.h"
#include "runner/sync/strategy.h"

static struct error *plan_keyless_read(struct session *session, struct read_plan *plan)
{
    (void)session;
    read_plan_use_full_scan(plan, "the model has no primaryKey");
    return NULL;
}

static bool can_reject_keyless_row(struct row_context *context, bool is_identified)
{
    return is_identified && !context->session->model->traits.is_atomic;
}

/* The index sorts row numbers by record hash, to find identical rows. Only a delivery that uses `$id` needs it. */
static struct error *finish_keyless_row(struct row_context *context)
{
    const struct indexed_row *row = &context->indexed;
    context->extract->row_digest += hash_combine_u64(0, row->hash);
    if (context->session->model->traits.is_atomic)
        return NULL;
    return sorter_add(context->extract->index, row->hash,
                      (struct span){(const char *)&row->number, sizeof(row->number)});
}

/* Gives each repeat of an earlier row its occurrence number, so that the two have different ids. */
static struct error *number_identical_rows(struct sorter *index, struct change_set *changes)
{
    struct buf detail = {0};
    struct change change = {.op = OP_ADD, .is_unconfirmed = true};
    uint64_t previous_hash = 0;
    struct error *err = sorter_rewind(index);
    for (const struct sorted_record *head; !err && (head = sorter_peek(index));) {
        change.occurrence = change.occurrence && head->key == previous_hash ? change.occurrence + 1 : 1;
        previous_hash = head->key;
        if (change.occurrence > 1) {
            memcpy(&change.ack_token.row, head->record.data, sizeof(change.ack_token.row));
            bool is_main = change.ack_token.row < (uint64_t)changes->pass_counts[PASS_MAIN];
            detail.len = 0;
            change_detail_pack(&detail, &change);
            err = sorter_add(changes->details,
                             sequence_make(is_main ? PASS_MAIN : PASS_CARRIED_OVER, change.ack_token.row),
                             buf_get_span(&detail));
        }
        if (!err)
            err = sorter_advance(index);
    }
    buf_free(&detail);
    return err;
}

static struct error *compute_keyless_changes(struct session *session, const struct read_plan *plan,
                                             const struct extract *extract, struct change_set *changes)
{
    const struct meta *meta = &session->ledger.meta;
    int64_t row_count = extract->row_count;
    changes->visited_keys.has_all_keys = true;
    changes->known_reject_count = meta->is_keyless ? meta->counts.rejected : 0;
    /* The last run committed these same rows, and was killed before it recorded that. */
    bool is_delivered =
        !plan->entry_policy.resends_upserts && !plan->invalidates_remote && meta->row_digest == extract->row_digest;
    if (plan->entry_policy.adopts || is_delivered) {
        changes->unchanged_count = row_count;
        return NULL;
    }
    /* The rows that a partial run did not reach go first. */
    bool resumes = meta->resume_row && meta->resume_row < row_count && !session->model->traits.is_atomic;
    changes->pending_count = changes->op_counts[OP_ADD] = row_count;
    changes->pass_counts[PASS_MAIN] = resumes ? meta->resume_row : row_count;
    changes->pass_counts[PASS_CARRIED_OVER] = row_count - changes->pass_counts[PASS_MAIN];
    return number_identical_rows(extract->index, changes);
}

const struct sync_strategy keyless_strategy = {
    .plan_read = plan_keyless_read,
    .row_handler = {.can_reject = can_reject_keyless_row, .finish = finish_keyless_row},
    .compute_changes = compute_keyless_changes,
};
