#include "runner/sync/key_spelling.h"

struct spelling {
    uint64_t key_hash;
    uint64_t row; /* NO_ROW for a key of the ledger */
};

static struct error *add_spelling(struct sorter *spellings, struct span key, struct spelling spelling)
{
    return sorter_add(spellings, key_get_untyped_hash(key), (struct span){(const char *)&spelling, sizeof(spelling)});
}

static struct error *add_entry(void *spellings, struct entry *entry)
{
    return add_spelling(spellings, entry->key, (struct spelling){entry->key_hash, NO_ROW});
}

static struct error *add_rows(struct sorter *spellings, struct sorter *index)
{
    struct error *err = sorter_rewind(index);
    for (const struct sorted_record *head; !err && (head = sorter_peek(index));) {
        struct indexed_row row;
        indexed_row_unpack(head->record, &row);
        if (!(err = add_spelling(spellings, row.key, (struct spelling){head->key, row.number})))
            err = sorter_advance(index);
    }
    return err;
}

/* Equal hashes keep their order in a sorter, so `earlier` is the ledger's if either is. */
static struct error *check_pair(const struct session *session, struct spelling earlier, struct spelling later)
{
    if (earlier.key_hash == later.key_hash || later.row == NO_ROW)
        return NULL;
    if (earlier.row == NO_ROW)
        return error_new(
            ERROR_MODEL, RETRY_NEVER,
            "cast the key back to its former type; or run spillway reset and then --adopt, to count every "
            "current row as sent",
            "primaryKey %s has changed between a number and text, so row %llu and others would be appended "
            "again",
            session->key_columns, (unsigned long long)later.row + 1);
    if (session->model->traits.is_atomic || session->model->key.count > 1)
        return NULL;
    return error_new(
        ERROR_DATA, RETRY_NEVER, "make the keys of one type and distinct in the query",
        "duplicate key: rows %llu and %llu of the result have one primaryKey %s, once as a number and once "
        "as text",
        (unsigned long long)MIN(earlier.row, later.row) + 1, (unsigned long long)MAX(earlier.row, later.row) + 1,
        session->key_columns);
}

static struct error *find_conflict(const struct session *session, struct sorter *spellings)
{
    struct spelling earlier = {0}, later = {0};
    uint64_t earlier_hash = 0;
    struct error *err = sorter_rewind(spellings);
    for (const struct sorted_record *head; !err && (head = sorter_peek(spellings)); earlier = later) {
        memcpy(&later, head->record.data, sizeof(later));
        if (head->key == earlier_hash)
            err = check_pair(session, earlier, later);
        earlier_hash = head->key;
        if (!err)
            err = sorter_advance(spellings);
    }
    return err;
}

/* One page is a random sample of the ledger's keys, which is enough to notice a change of type. */
static struct error *has_other_key_types(const struct ledger *ledger, uint32_t text_parts, bool *has_other)
{
    struct page_iterator iterator;
    struct error *err = NULL;
    page_iterator_init(&iterator, ledger,
                       (struct page_filter){.keys = &(struct key_hash_list){&(uint64_t){0}, 1, false}});
    for (size_t i = page_iterator_next(&iterator, &err) ? iterator.entry_count : 0; i > 0; i--)
        *has_other |= key_get_text_parts(iterator.entries[i - 1].key) != text_parts;
    page_iterator_free(&iterator);
    return err;
}

struct error *key_spelling_check(const struct session *session, const struct extract *extract)
{
    const struct ledger *ledger = &session->ledger;
    /* A stream's invalid messages have keys of their own type, and a stream never fails on its data. */
    if (!session->model->key.count || session->policy.is_ordered || !extract->row_count)
        return NULL;
    bool is_append = session->policy.entries.sends_keys_once || session->model->traits.duplicates_on_resend;
    bool checks_ledger = is_append && ledger->meta.counts.entries && !ledger->meta.is_keyless;
    bool is_suspect = extract->has_mixed_key_types;
    struct error *err = checks_ledger ? has_other_key_types(ledger, extract->text_key_parts, &is_suspect) : NULL;
    if (err || !is_suspect)
        return err;
    struct sorter *spellings = sorter_new(session->spool);
    if (checks_ledger) {
        struct page_iterator iterator;
        page_iterator_init(&iterator, ledger, (struct page_filter){0});
        err = page_iterator_visit(&iterator, add_entry, spellings);
    }
    if (!err && !(err = add_rows(spellings, extract->index)))
        err = find_conflict(session, spellings);
    sorter_free(spellings);
    return err;
}
