#include "drivers/sql/sql.h"
#include "tests/support/support.h"

enum {
    POSTGRES = SQL_DOLLAR_QUOTES | SQL_E_STRINGS | SQL_NESTED_COMMENTS,
    MYSQL = SQL_BACKSLASH_STRINGS | SQL_BACKSLASH_QUOTES | SQL_BACKTICKS | SQL_HASH_COMMENTS | SQL_DASHES_NEED_SPACE,
};

static struct sql_check_result check_query(unsigned lexing, const char *query)
{
    return sql_check(&(struct sql_dialect){.lexing = lexing}, query);
}

static void assert_all(unsigned lexing, bool allowed, const char *const *queries)
{
    for (; *queries; queries++)
        check(!check_query(lexing, *queries).problem == allowed, "%s: %s", allowed ? "refused" : "allowed", *queries);
}

Test(lexer, allows_every_single_read)
{
    assert_all(POSTGRES, true,
               ARGS("select 1;", "(SELECT 1) UNION (SELECT 2)", "VALUES (1)", "TABLE t; -- done", "SELECT ';'",
                    "/* a /* b */ ; */ SELECT 1", "SELECT $x$ ; $$ $x$", "SELECT E'\\'; x'", "SELECT \"into\" FROM t",
                    "SELECT t.into, 1 AS update FROM t", "SELECT substring(a FROM 1 FOR share) FROM t",
                    "WITH a AS (SELECT replace(x, 'a', 'b') FROM t) SELECT * FROM a"));
    assert_all(MYSQL, true, ARGS("SELECT `;` FROM t # ; x", "SELECT '\\'; x'", "SELECT 1--1"));
}

Test(lexer, refuses_writes_and_malformed_queries)
{
    assert_all(POSTGRES, false,
               ARGS("", "-- nothing", "DELETE FROM t", "SELECT 1; SELECT 2", "SELECT 1 INTO t", "SELECT 1 FOR UPDATE",
                    "SELECT 1 FOR NO KEY UPDATE", "WITH a AS (DELETE FROM t RETURNING 1) SELECT 1",
                    "WITH a AS (SELECT 1) UPDATE t SET x = 1", "SELECT '\\'; SELECT 2 --'", "SELECT 'open",
                    "SELECT 1 /* open", "SELECT $x$ open", "SELECT 1) TO STDOUT --", "SELECT (1",
                    "SELECT 1 --\r; SELECT 2"));
    assert_all(MYSQL, false,
               ARGS("SELECT 1 /*! INTO OUTFILE 'x' */", "SELECT 1--1; SELECT 2", "SELECT 1 LOCK IN SHARE MODE"));
}

Test(lexer, reports_the_query_length_and_the_error_line)
{
    assert_int(check_query(POSTGRES, "SELECT 1; -- done").len, 8);
    assert_int(check_query(POSTGRES, "SELECT 1\nFROM t\nFOR UPDATE").line, 3);
}
