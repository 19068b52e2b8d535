/* Refuses all but a single read. It has no grammar: it checks only adjacent tokens and their nesting depth. */
#include "drivers/sql/lexer.h"
#include "drivers/sql/sql.h"

#define READS "select values table"
#define WRITES "insert update delete merge replace"

/* What is known of the statement, and of each pair of parentheses that is open. */
enum level {
    LEVEL_PLAIN,
    LEVEL_WITH, /* among the definitions of a WITH */
    LEVEL_BODY, /* at the start of one's body */
    LEVEL_CALL, /* in a call that has a FOR of its own */
};

struct checker {
    struct lexer lexer;
    struct buf levels;
    struct token before;
    bool started; /* its first keyword has been seen */
};

static struct token make_refusal(struct token token, const char *problem, const char *hint)
{
    return (struct token){.kind = TOKEN_BAD, .text = token.text, .problem = problem, .hint = hint};
}

static char *get_level(const struct checker *checker)
{
    return &checker->levels.data[checker->levels.len - 1];
}

static enum level get_opened_level(const struct checker *checker)
{
    struct token before = checker->before;
    if (token_is(before, "substring substr overlay pivot unpivot nulls"))
        return LEVEL_CALL;
    bool defines = token_is(before, "as materialized") || before.kind == TOKEN_NAME;
    return *get_level(checker) == LEVEL_WITH && defines ? LEVEL_BODY : LEVEL_PLAIN;
}

static bool is_locking_clause(const struct checker *checker, struct token token)
{
    if (!token_is(token, "for lock") || *get_level(checker) == LEVEL_CALL)
        return false;
    struct lexer ahead = checker->lexer;
    struct token second = lexer_next(&ahead);
    struct token third = lexer_next(&ahead);
    if (token_is(token, "lock"))
        return token_is(second, "in") && token_is(third, "share");
    return token_is(second, "update share") || (token_is(second, "no key") && token_is(third, "key share"));
}

static bool is_write_keyword(const struct checker *checker, struct token token)
{
    bool after_definitions = *get_level(checker) == LEVEL_WITH && token_is_sign(checker->before, ')');
    return (after_definitions || *get_level(checker) == LEVEL_BODY) && token_is(token, WRITES);
}

static struct token check_word(struct checker *checker, struct token token)
{
    if (is_write_keyword(checker, token))
        return make_refusal(token, "it changes data", "a source is only ever read: make it a SELECT");
    if (token_is(token, "into"))
        return make_refusal(token, "it has INTO", "remove it; if that is a column's name, quote it");
    if (is_locking_clause(checker, token))
        return make_refusal(token, "it locks rows", "remove the locking clause: the read has a snapshot of its own");
    bool opens = !checker->started || token_is_sign(checker->before, '(');
    if (opens && token_is(token, "with"))
        *get_level(checker) = LEVEL_WITH;
    else if (*get_level(checker) == LEVEL_BODY || token_is(token, READS))
        *get_level(checker) = LEVEL_PLAIN;
    checker->started = true;
    return token;
}

static struct token check_token(struct checker *checker, struct token token)
{
    if (token_is_sign(token, '(')) {
        buf_append_char(&checker->levels, (char)get_opened_level(checker));
        return token;
    }
    bool from_first = (checker->lexer.lexing & SQL_FROM_FIRST) && token_is(token, "from");
    if (!checker->started && !from_first && !token_is(token, "with " READS))
        return make_refusal(token, "it is not a SELECT", "write one SELECT; it may start with WITH, VALUES or TABLE");
    if (token_is_sign(token, ')') && !--checker->levels.len)
        return make_refusal(token, "a ) closes nothing", "balance the parentheses");
    return token.kind == TOKEN_WORD ? check_word(checker, token) : token;
}

/* Returns the token that ends the statement, or a TOKEN_BAD. */
static struct token check_statement(struct checker *checker)
{
    struct token outermost = {0};
    for (;;) {
        struct token token = lexer_next(&checker->lexer);
        if (token.kind == TOKEN_END || token_is_sign(token, ';')) {
            if (checker->levels.len > 1)
                return make_refusal(outermost, "a ( is never closed", "balance the parentheses");
            return checker->started ? token : make_refusal(token, "it is empty", "write one SELECT");
        }
        if (checker->levels.len == 1)
            outermost = token;
        if (token.kind == TOKEN_BAD || (token = check_token(checker, token)).kind == TOKEN_BAD)
            return token;
        checker->before = token;
    }
}

struct sql_check_result sql_check(const struct sql_dialect *dialect, const char *query)
{
    struct checker checker = {.lexer = {.lexing = dialect->lexing, .at = query}};
    buf_append_char(&checker.levels, LEVEL_PLAIN);
    struct token token = check_statement(&checker);
    buf_free(&checker.levels);
    struct sql_check_result status = {.len = (size_t)(token.text.data - query)};
    while (token_is_sign(token, ';'))
        token = lexer_next(&checker.lexer);
    if (token.kind == TOKEN_END)
        return status;
    if (token.kind != TOKEN_BAD)
        token = make_refusal(token, "it has more than one statement", "keep one SELECT, and remove what follows its ;");
    status.problem = token.problem;
    status.hint = token.hint;
    status.line = 1;
    for (const char *at = query; at < token.text.data; at++)
        status.line += *at == '\n';
    return status;
}
