/* Compiles the options that define an endpoint's URL and body. */
#pragma once

#include "drivers/destination/http/config.h"

/* `own_options` has the options that `endpoint` does not inherit. */
void endpoint_compile_templates(struct options_reader *reader, struct endpoint *endpoint, enum endpoint_kind kind,
                                const struct node *own_options);
