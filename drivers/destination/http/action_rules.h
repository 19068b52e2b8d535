/* The `statuses`, `results.codes` and `job.statuses` options, which map a status or a code to an action. */
#pragma once

#include "base/options.h"

/* If a row has several results, the one that is later in this list applies. */
enum response_action {
    ACTION_OK,
    ACTION_RETRY,
    ACTION_REJECT,
    ACTION_FAIL_PERMANENT,
    ACTION_FAIL_TRANSIENT,
    ACTION_LOGIN, /* only in `statuses` */
};

enum action_rule_kind { RULES_HTTP_STATUSES, RULES_JOB_STATUSES, RULES_ROW_CODES };

struct action_rule {
    struct span code;
    struct span text; /* the response must also contain this; may be empty */
    enum response_action action;
};

struct action_rules {
    const struct node *node;
    struct action_rule *items;
    size_t count;
};

/* Fills `rules` from `rules->node`, which may be NULL. */
void action_rules_read(struct options_reader *reader, struct action_rules *rules, enum action_rule_kind kind);

/* The first rule for `code` whose text is in `response`; else the rule for `code` without a text; else NULL. */
const struct action_rule *action_rule_find(const struct action_rules *rules, struct span code, struct span response);
