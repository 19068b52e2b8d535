/* The digit counts and exact conversions of a number's text. */
#pragma once

#include "base/buf.h"

struct number {
    int64_t integer_digits; /* before the point, without leading zeros */
    int64_t scale;          /* digits after the point, without trailing zeros; negative for a multiple of ten */
    uint64_t digest;        /* the significant digits, modulo 2^64 */
};

/* Accepts a sign, digits with at most one point, and an exponent, with optional surrounding white space. */
bool number_parse(struct span text, struct number *number);

/* The count of digits after the point, if `text` is a number as a database prints it: no plus sign, leading zero,
 * negative zero, exponent or white space. Otherwise -1. */
int64_t number_count_plain_fraction(struct span text);

/* Whether the double (with `is_single`, the float) nearest to the number `text` prints as that same number. */
bool number_round_trips(struct span text, bool is_single, double *value);

bool number_to_int(struct span text, int64_t *value); /* also accepts "12.00" */
