#include "base/retry.h"
#include "tests/support/support.h"

Test(retry, decides_by_budget_delay_and_deadline)
{
    static const struct {
        struct retry_input input; /* attempt, retry_after_ms, budget_ms, elapsed_ms, remaining_ms */
        enum retry_decision expected;
        int64_t min_wait_ms, max_wait_ms;
    } cases[] = {
        {{0, -1, 5000, 0, 9000}, RETRY_AFTER_WAIT, 100, 200},
        {{99, -1, 60000, 0, 60000}, RETRY_AFTER_WAIT, 15000, 30000},
        {{9, -1, 5000, 4990, 9000}, RETRY_AFTER_WAIT, 10, 10},
        {{0, 3000, 5000, 0, 9000}, RETRY_AFTER_WAIT, 3001, 3001},
        {{0, 6000, 5000, 0, 9000}, RETRY_DELAY_TOO_LONG, 6001, 6001},
        {{0, 3000, 5000, 0, 2000}, RETRY_DELAY_TOO_LONG, 3001, 3001},
        {{0, -1, 5000, 5000, 9000}, RETRY_BUDGET_EXHAUSTED, 0, 0},
        {{0, -1, 5000, 0, 50}, RETRY_PAST_DEADLINE, 100, 200},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        int64_t wait_ms = -1;
        assert_int(retry_decide(&cases[i].input, &wait_ms), cases[i].expected);
        assert_that(wait_ms >= cases[i].min_wait_ms && wait_ms <= cases[i].max_wait_ms);
    }
}
