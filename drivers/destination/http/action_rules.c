#include "drivers/destination/http/action_rules.h"

#include "base/text.h"

void action_rules_read(struct options_reader *reader, struct action_rules *rules, enum action_rule_kind kind)
{
    static const char *const action_names[] = {"ok", "retry", "reject", "stop", "later", "login"};
    if (!rules->node)
        return;
    bool is_http = kind == RULES_HTTP_STATUSES;
    size_t action_count = is_http ? COUNT(action_names) : ACTION_LOGIN;
    rules->items = pool_new(reader->pool, rules->node->count * sizeof(*rules->items));
    for (; rules->count < rules->node->count; rules->count++) {
        const struct node *rule = rules->node->items[rules->count];
        struct span code = {rule->name, strcspn(rule->name, kind == RULES_ROW_CODES ? "" : " ")};
        size_t action = 0;
        int64_t status = 0;
        while (action < action_count && strcmp(action_names[action], rule->text) != 0)
            action++;
        if (action == action_count)
            diagnostics_add(reader->diagnostics, rule->location,
                            is_http ? "it must be ok, retry, reject, stop, later or login"
                                    : "it must be ok, retry, reject, stop or later",
                            "\"%s\" cannot be reassigned to \"%s\"", rule->name, rule->redacted_text);
        if (is_http && (code.len != 3 || !text_to_int(code, &status) || status < 200 || status > 599))
            diagnostics_add(reader->diagnostics, rule->key_location,
                            "write a status, or a status followed by text that the response contains",
                            "\"%s\" is not an HTTP status", rule->name);
        const char *text = rule->name + code.len;
        rules->items[rules->count] =
            (struct action_rule){code, span_from_string(text + strspn(text, " ")), (enum response_action)action};
    }
}

const struct action_rule *action_rule_find(const struct action_rules *rules, struct span code, struct span response)
{
    const struct action_rule *fallback = NULL;
    for (size_t i = 0; i < rules->count; i++) {
        const struct action_rule *rule = &rules->items[i];
        if (!span_equal(rule->code, code))
            continue;
        if (!rule->text.len)
            fallback = rule;
        else if (response.len && memmem(response.data, response.len, rule->text.data, rule->text.len))
            return rule;
    }
    return fallback;
}
