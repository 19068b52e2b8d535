/* The demo's API: prints its URL on stderr, then each request on stdout. It ends when its standard input does. */
#include <stdio.h>

#include "base/json.h"
#include "tests/support/server.h"

#define RECORDS_SHOWN 3

static void print_request(const struct request *request, struct response *response, void *context)
{
    (void)context;
    yyjson_doc *doc = json_parse(request->body);
    yyjson_val *records = yyjson_doc_get_root(doc);
    size_t count = yyjson_arr_size(records);
    struct buf text = {0};
    buf_printf(&text, "   %s %s: %zu record%s", request->method, request->path, count, count == 1 ? "" : "s");
    for (size_t i = 0; i < MIN(count, RECORDS_SHOWN); i++) {
        buf_append_text(&text, "\n      ");
        json_write_value(&text, yyjson_arr_get(records, i));
    }
    printf("%s%s\n", buf_get_string(&text), count > RECORDS_SHOWN ? "\n      ..." : "");
    response->status = count ? 200 : 400;
    buf_free(&text);
    yyjson_doc_free(doc);
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct server *server = server_start((struct server_options){.handler = print_request});
    fprintf(stderr, "%s\n", server_get_url(server));
    while (getchar() != EOF)
        continue;
    server_stop(server);
}
