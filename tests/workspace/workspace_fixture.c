#include "tests/workspace/workspace_fixture.h"

#include <stdio.h>

struct workspace_fixture open_workspace(int row_count, const char *api_keys)
{
    struct workspace_fixture fixture = {db_sqlite("shop.db"), receiver_start((struct receiver_options){0})};
    db_exec(fixture.db,
            "PRAGMA journal_mode = WAL; CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); WITH RECURSIVE n (i) AS "
            "(VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < %d) INSERT INTO t SELECT i, 'a' FROM n",
            row_count);
    write_test_file("ws/spillway.yaml",
                    "connections:\n  shop: {url: 'sqlite:../shop.db'}\n  api: {url: '%s', delete: {url: '%s'}, %s}\n"
                    "defaults:\n  source: shop\n  destination: api\n  primaryKey: id\n"
                    "  state: {url: 'sqlite:state.db', lease: 2s}\ndbt: {manifest: target/manifest.json}\n",
                    fixture.api->url, fixture.api->delete_url, api_keys);
    return fixture;
}

void replace_test_file(const char *name, const char *text)
{
    write_test_file(format_text("%s.new", name), "%s", text);
    assert_int(rename(get_test_path(format_text("%s.new", name)), get_test_path(name)), 0);
}

void write_workspace_model(const char *name, const char *keys)
{
    replace_test_file(format_text("ws/models/%s.yaml", name),
                      format_text("query: SELECT id, v, '%s' AS model FROM t\n%s\n", name, keys));
}

const char *get_request_models(struct receiver *api)
{
    struct buf names = {0};
    for (size_t i = 0; i < receiver_get_request_count(api); i++) {
        const char *name = strstr(receiver_get_request(api, i)->body.data, "\"model\":\"");
        name = name ? name + strlen("\"model\":\"") : "?";
        buf_printf(&names, "%s%.*s", i ? " " : "", (int)strcspn(name, "\""), name);
    }
    return move_to_test_pool(&names);
}
