/* The `clickhouse local` program, out of the library that ClickHouse publishes as chDB. */
#include <stdio.h>

struct chdb_result *chdb_query_cmdline(int argc, char **argv);
const char *chdb_result_error(struct chdb_result *result);

int main(int argc, char **argv)
{
    const char *error_message = chdb_result_error(chdb_query_cmdline(argc - 1, argv + 1));
    if (error_message)
        (void)fprintf(stderr, "%s\n", error_message);
    return error_message != NULL;
}
