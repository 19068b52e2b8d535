/* A type's name on a line, then a value in RowBinary; and all of it as a response that may hold an exception. */
#include "drivers/client/clickhouse/decode.h"
#include "drivers/client/clickhouse/error.h"
#include "tests/fuzz/targets/fuzz.h"

void fuzz_clickhouse(struct span input)
{
    struct span found = ch_find_exception(input, input.len % 2 ? "tag" : NULL);
    fuzz_ok(ch_new_error(
        &(struct ch_failure){"source", ERROR_SOURCE, 500, found.data ? found : input, input.len % 4 < 2, "id"}));

    struct pool pool = {0};
    const struct ch_type *type = NULL;
    if (ch_type_parse(&pool, fuzz_line(&input), &type) == CH_SUPPORTED) {
        struct ch_decoder decoder = {.in = unpack_from_span(input), .big_numbers = true, .json_max = 1 << 16};
        const struct column column = ch_make_column(&pool, "x", type);
        const struct cell cell = ch_decode(&decoder, type);
        if (!decoder.in.failed && !decoder.fault)
            fuzz_check_row(&(struct row){&column, &cell, 1});
        ch_decoder_free(&decoder);
    }
    pool_free(&pool);
}
