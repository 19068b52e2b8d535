#include "base/json.h"
#include "runner/commands/command.h"

static void write_recipe(struct invocation *invocation, const struct recipe *recipe, bool with_yaml)
{
    struct buf *out = &invocation->out;
    const char *description = pool_copy(&invocation->pool, recipe->yaml + 2, strcspn(recipe->yaml + 2, "\n"));
    if (invocation->json) {
        json_write_comma(out);
        buf_append_char(out, '{');
        json_put_text(out, "name", recipe->name);
        json_put_text(out, "description", description);
        if (with_yaml)
            json_put_text(out, "yaml", recipe->yaml);
        buf_append_text(out, with_yaml ? "}\n" : "}");
    } else if (with_yaml) {
        buf_append_text(out, recipe->yaml);
    } else {
        buf_printf(out, "%-12s%s\n", recipe->name, description);
    }
}

struct error *command_recipes(struct invocation *invocation)
{
    if (invocation->operand_count) {
        const struct recipe *recipe = recipe_find(invocation->operands[0]);
        if (!recipe)
            return error_new(ERROR_USAGE, RETRY_NEVER, "spillway recipes lists them", "there is no recipe \"%s\"",
                             invocation->operands[0]);
        write_recipe(invocation, recipe, true);
        return NULL;
    }
    buf_append_text(&invocation->out, invocation->json ? "{\"recipes\":[" : "");
    for (const struct recipe *recipe = recipe_list(); recipe->name; recipe++)
        write_recipe(invocation, recipe, false);
    buf_append_text(&invocation->out, invocation->json ? "]}\n" : "");
    return NULL;
}
