#include "base/digits.h"

#include "base/memory.h"
#include "base/swar.h"

const char digits_pairs[201] = "00010203040506070809101112131415161718192021222324"
                               "25262728293031323334353637383940414243444546474849"
                               "50515253545556575859606162636465666768697071727374"
                               "75767778798081828384858687888990919293949596979899";

/* Returns the digits of `value` (below 10^8), one in each byte. Each step halves all lanes in parallel. */
static uint64_t split_into_eight_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t high = fours * 10486 >> 20 & 0x7f0000007f;
    uint64_t pairs = high | (fours - high * 100) << 16;
    high = pairs * 103 >> 10 & 0xf000f000f000f;
    return high | (pairs - high * 10) << 8;
}

char *digits_put(char *to, uint64_t value, size_t width)
{
    if (value >= 100000000 || width > 8) {
        to = digits_put(to, value / 100000000, width > 8 ? width - 8 : 1);
        value %= 100000000;
        width = 8;
    }
    /* Computed independently of the digits, so that the next write has no data dependency on them. */
    size_t count = 1U + (value >= 10) + (value >= 100) + (value >= 1000) + (value >= 10000) + (value >= 100000) +
                   (value >= 1000000) + (value >= 10000000);
    count = MAX(count, width);
    swar_store(to, (split_into_eight_digits(value) + '0' * SWAR_ONES) >> (8 - count) * 8);
    return to + count;
}
