#include "runner/sync/change_iterator.h"

#include "base/key_text.h"

void change_iterator_init(struct change_iterator *iterator, const struct model *model, const struct extract *extract,
                          const struct change_set *changes)
{
    *iterator = (struct change_iterator){model, extract, changes, .rows.file = extract->rows};
}

void change_iterator_free(struct change_iterator *iterator)
{
    record_file_reader_free(&iterator->rows);
    buf_free(&iterator->row_name);
    buf_free(&iterator->row_key);
}

struct error *change_iterator_seek(struct change_iterator *iterator, enum delivery_pass pass)
{
    const struct change_set *changes = iterator->changes;
    uint64_t row_count = (uint64_t)iterator->extract->row_count;
    /* Without marks, every row is sent: the first ones in PASS_MAIN, and the rest in PASS_CARRIED_OVER. */
    uint64_t main_end = changes->row_marks ? row_count : (uint64_t)changes->pass_counts[PASS_MAIN];
    iterator->pass = pass;
    iterator->next_row = pass == PASS_CARRIED_OVER ? main_end : 0;
    iterator->end_row = pass == PASS_CARRIED_OVER ? row_count : pass == PASS_MAIN ? main_end : 0;
    iterator->is_detail_current = false;
    struct error *err = sorter_rewind(changes->details);
    while (!err && sorter_peek(changes->details) && sorter_peek(changes->details)->key < sequence_make(pass, 0))
        err = sorter_advance(changes->details);
    return err;
}

/* Returns false if the pass has no more rows. */
static bool find_next_row(struct change_iterator *iterator, struct change *change)
{
    const struct change_set *changes = iterator->changes;
    for (; iterator->next_row < iterator->end_row; iterator->next_row++) {
        enum row_mark mark = changes->row_marks ? change_set_get_mark(changes, iterator->next_row) : MARK_UNCONFIRMED;
        if (mark == MARK_NONE)
            continue;
        change->op = mark == MARK_UNCHANGED ? OP_KEEP : get_upsert_op(iterator->model, mark == MARK_CONFIRMED);
        change->is_unconfirmed = mark == MARK_UNCONFIRMED;
        change->may_exist = !change->is_unconfirmed;
        change->occurrence = !changes->row_marks;
        change->ack_token.row = iterator->next_row++;
        return true;
    }
    return false;
}

struct error *change_iterator_next(struct change_iterator *iterator, struct change *change, uint64_t *sequence,
                                   bool *more)
{
    struct sorter *details = iterator->changes->details;
    struct error *err = iterator->is_detail_current ? sorter_advance(details) : NULL;
    const struct sorted_record *detail = err ? NULL : sorter_peek(details);
    if (detail && sequence_get_pass(detail->key) != iterator->pass)
        detail = NULL;
    *change = (struct change){0};
    bool has_row = !err && find_next_row(iterator, change);
    *more = has_row || detail;
    if (*more)
        *sequence = has_row ? sequence_make(iterator->pass, change->ack_token.row) : detail->key;
    iterator->is_detail_current = detail && detail->key == *sequence;
    if (iterator->is_detail_current)
        change_detail_unpack(detail->record, change);
    return err;
}

struct error *change_iterator_load_row(struct change_iterator *iterator, struct change *change, struct span *problem)
{
    *problem = (struct span){0};
    if (change->op == OP_REMOVE)
        return NULL;
    struct spooled_row row;
    struct error *err = spooled_row_read(&iterator->rows, change->ack_token.row, &row);
    if (!row.key.len) {
        buf_set(&iterator->row_name, span_from_string("row "));
        buf_append_int(&iterator->row_name, (int64_t)change->ack_token.row + 1);
        iterator->row_key.len = 0;
        key_encode_text(&iterator->row_key, buf_get_span(&iterator->row_name));
        row.key = buf_get_span(&iterator->row_key);
    }
    change->key = row.key;
    change->hash = row.hash;
    change->record = row.record;
    *problem = row.problem;
    return err;
}
