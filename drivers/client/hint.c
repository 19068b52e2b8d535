#include "drivers/client/hint.h"

#include "base/text.h"

struct error *client_set_hint(struct error *err, const char *hint, const char *section)
{
    struct buf text = {0};
    text_replace(&text, span_from_string(hint), "@", section);
    err = error_set_hint(err, "%s", buf_get_string(&text));
    buf_free(&text);
    return err;
}
