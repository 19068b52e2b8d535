/* Two bytes that choose a type, then a value: as binary, as text, and as one message of a COPY. */
#include "drivers/source/postgres/copy.h"
#include "tests/fuzz/targets/fuzz.h"

/* The server vouches for JSON, so it is passed on unchecked. */
static void check(const struct pg_type *scalar, const struct cell *cell)
{
    if (scalar->kind != PG_JSON && scalar->kind != PG_JSONB && scalar->kind != PG_ANONYMOUS)
        fuzz_check_cell(cell);
}

static void decode_copy(const struct pg_type *scalar, struct pg_decoder *decoder, struct span message)
{
    struct cell cell = {0};
    const struct column column = {.name = "x", .native = "x"};
    struct pg_session session = {.settings = &(struct source_settings){.row_limit = 1 << 20},
                                 .schema = {&column, 1, false},
                                 .decoders = decoder,
                                 .cells = &cell};
    for (enum pg_copy_state first = PG_COPY_HEADER; first <= PG_COPY_ROWS; first++) {
        enum pg_copy_state state = first;
        if (fuzz_ok(pg_copy_decode(&session, &state, message)) && state == PG_COPY_ROWS)
            check(scalar, &cell);
    }
    source_row_clear_error(&session.row);
}

void fuzz_postgres(struct span input)
{
    struct unpack in = unpack_from_span(input);
    enum pg_kind kind = (enum pg_kind)((uint8_t)(unpack_byte(&in) - 'a') % (PG_OTHER + 1));
    const struct pg_type scalar = {.kind = kind == PG_ARRAY || kind == PG_RECORD ? PG_TEXT : kind, .name = "x"};
    const struct pg_type array = {.kind = PG_ARRAY, .name = "x[]", .element = &scalar, .delimiter = ','};
    const struct pg_field fields[] = {{span_from_string("\"a\":"), &scalar}, {span_from_string("\"b\":"), &array}};
    const struct pg_type record = {.kind = PG_RECORD, .name = "r", .fields = fields, .field_count = COUNT(fields)};
    const struct pg_type records = {.kind = PG_ARRAY, .name = "r[]", .element = &record, .delimiter = ','};
    const struct pg_type *const shapes[] = {&scalar, &array, &record, &records};

    struct pg_decoder decoder = {.type = shapes[unpack_byte(&in) % COUNT(shapes)], .big_numbers = true};
    const struct span value = unpack_bytes(&in, in.remaining);
    struct cell cell;
    if (pg_has_binary(decoder.type) && pg_from_binary(&decoder, value, &cell) == PG_DECODED)
        check(&scalar, &cell);
    if (pg_from_text(&decoder, value, &cell) == PG_DECODED)
        check(&scalar, &cell);
    decode_copy(&scalar, &decoder, value);
    pg_decoder_free(&decoder);
}
