#include "tests/support/support.h"

Test(json, compacting_drops_just_the_space_between_tokens)
{
    static const char *const pieces[] = {" ", "a", "\\\"", "\\\\", "é", "\\n", "  ", ", "};
    static const char *const spaces[] = {"", "", " ", "\n", "\t\r\n         "};
    struct rng rng = rng_new(7);
    for (int i = 0; i < 5000; i++) {
        struct buf spaced = {0}, compact = {0}, out = {0};
        for (int tokens = rng_below(&rng, 12); tokens--;) {
            size_t start = compact.len;
            buf_append_char(&compact, '"');
            for (int remaining = rng_below(&rng, 14); remaining--;)
                buf_append_text(&compact, pieces[rng_below(&rng, i % 2 ? 2 : (int)COUNT(pieces))]);
            buf_append_text(&compact, "\"");
            buf_append(&spaced, compact.data + start, compact.len - start);
            buf_printf(&spaced, "%s,%s", spaces[rng_below(&rng, COUNT(spaces))],
                       spaces[rng_below(&rng, COUNT(spaces))]);
            buf_append_char(&compact, ',');
        }
        json_write_compact(&out, buf_get_span(&spaced));
        assert_text(move_to_test_pool(&out), move_to_test_pool(&compact));
    }
}
