/* Runs each fuzz target on its seeds, and on a few seeded edits of each, with any compiler. */
#include "base/text.h"
#include "tests/fuzz/targets/fuzz.h"
#include "tests/support/rng.h"

#define MUTATION_COUNT 40

/* In a block of just its size, so that a read past the end is caught. */
static void run_on_exact_allocation(fuzz_target *run, struct span input)
{
    char *copy = mem_resize(NULL, MAX(input.len, 1));
    memcpy(copy, input.data, input.len);
    run((struct span){copy, input.len});
    free(copy);
}

static void run_mutations(fuzz_target *run, struct span seed, struct rng *rng)
{
    struct buf input = {0};
    for (int i = 0; i < MUTATION_COUNT; i++) {
        buf_set(&input, seed);
        size_t at = rng_next(rng) % seed.len;
        if (i % 2)
            input.len = at;
        else
            input.data[at] = (char)(i % 4 ? seed.data[rng_next(rng) % seed.len] : (char)rng_next(rng));
        run_on_exact_allocation(run, buf_get_span(&input));
    }
    buf_free(&input);
}

static void replay_seeds(const char *name, fuzz_target *run)
{
    struct rng rng = rng_new(0);
    struct buf seed = {0};
    int count = 0;
    for (const char *line = read_test_file(format_text(SOURCE_DIR "/tests/fuzz/seeds/%s", name)); *line;) {
        size_t len = strcspn(line, "\n");
        if (len && *line != '#') {
            seed.len = 0;
            text_decode_percent(&seed, (struct span){line, len});
            run_on_exact_allocation(run, buf_get_span(&seed));
            run_mutations(run, buf_get_span(&seed), &rng);
            count++;
        }
        line += len + (line[len] == '\n');
    }
    assert_that(count > 0);
}

#define REPLAY(name)                      \
    Test(fuzz, name)                      \
    {                                     \
        replay_seeds(#name, fuzz_##name); \
    }

FUZZ_TARGETS(REPLAY)
