/* Splits a query into tokens by a dialect's quoting rules. Comments and white space are skipped. */
#pragma once

#include "base/buf.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,   /* perhaps a keyword */
    TOKEN_NAME,   /* a word that cannot be one, since it follows a dot or AS */
    TOKEN_QUOTED, /* a quoted name, with its quotes; in some dialects "..." is a string */
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_SIGN, /* any other single character */
    TOKEN_BAD,  /* see `problem` and `hint` */
};

struct token {
    enum token_kind kind;
    struct span text;
    bool escapes; /* an E'...' string, which the next string would continue */
    const char *problem;
    const char *hint;
};

/* The caller sets `lexing` and `at`, and zeroes the rest. */
struct lexer {
    unsigned lexing;
    const char *at;
    struct token last;
};

struct token lexer_next(struct lexer *lexer);

/* Whether the token is one of `words`, which are separated by spaces, in any letter case. */
bool token_is(struct token token, const char *words);

static inline bool token_is_sign(struct token token, char sign)
{
    return token.kind == TOKEN_SIGN && token.text.data[0] == sign;
}

/* Its text, without the quotes of a quoted name. */
static inline struct span token_get_unquoted_text(struct token token)
{
    size_t quote = token.kind == TOKEN_QUOTED;
    return (struct span){token.text.data + quote, token.text.len - 2 * quote};
}
