#include "drivers/auth/token.h"

#include "base/clock.h"

#define RENEWAL_MARGIN_MS 300000

bool token_needs_renewal(const struct token *token)
{
    return !token->id || clock_get_ms() >= token->renew_at_ms;
}

void token_set_lifetime(struct token *token, int64_t lifetime_ms)
{
    token->renew_at_ms = clock_get_ms() + MAX(lifetime_ms - RENEWAL_MARGIN_MS, lifetime_ms / 2);
}

void token_free(struct token *token)
{
    buf_free(&token->value);
    buf_free(&token->key_id);
    buf_free(&token->secret);
    *token = (struct token){0};
}
