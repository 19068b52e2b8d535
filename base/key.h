/* The binary encoding of a primary key. For each part: a varint of (length << 2 | class), then the value's text. The
 * class distinguishes numbers, text, booleans and JSON. In an untyped column it also marks a wide number, so that a
 * delete can format the key as its row did. That mark is not part of the key's identity: compare with key_hash and
 * key_equal. */
#pragma once

#include "base/value.h"

#define KEY_PARTS_MAX 32
#define KEY_BYTES_MAX 8192

/* The only white space in a key's JSON. It marks the next value's wrapping as formatting only: a marked "5" is the
 * number 5, and a marked {"$string":"5"} is the string "5". A wrapped value contains no quote or brace. */
#define KEY_WRAPPED '\t'

/* Fails if the type of `column` cannot be a key. The hint gives a cast. */
struct error *key_check_type(const struct column_ref *column);

/* Appends the row's key. A null, a float or an overlong key is an ERROR_DATA. JSON is accepted only for a
 * TYPE_ANY column, where it is a document's id. */
struct error *key_encode(struct buf *out, const struct row *row, const struct column_ref *columns, size_t count);

/* Returns `key` without width marks and marked wrappings. Uses `buffer` if it had any. */
struct span key_get_identity(struct span key, char buffer[static KEY_BYTES_MAX]);
uint64_t key_hash(struct span key);
bool key_equal(struct span a, struct span b);

/* The hash of `key` with each text part in lower case and without outer white space. */
uint64_t key_get_folded_hash(struct span key);

/* A hash of the text of the parts of `key`, in which the number 7 equals the text "7". */
uint64_t key_get_untyped_hash(struct span key);

/* True if the folding of key_get_folded_hash leaves `key` unchanged. */
bool key_is_folded(struct span key);

/* Has a bit for each part of `key` that is text, which folding could affect. */
uint32_t key_get_text_parts(struct span key);

/* Decodes `key` into `cells` of the current types of `columns`. The cells borrow from `key`. Returns false if `key` is
 * corrupt. */
bool key_decode(struct span key, const struct column_ref *columns, size_t count, struct cell *cells);

/* `$key`: the bare value, or for several parts a JSON array's text. It does not depend on types or bigNumbers. */
void key_write_text(struct buf *out, struct span key);

/* The shard that owns a key: the first KEY_SHARD_DIGITS hex digits of the SHA-256 of its parts' text, joined by
 * KEY_SHARD_SEPARATOR, modulo `shards`. A source computes the same number in its query language. */
#define KEY_SHARD_DIGITS 7
#define KEY_SHARD_SEPARATOR 31
int key_get_shard(struct span key, int shards);
