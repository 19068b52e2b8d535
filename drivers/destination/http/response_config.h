/* Validates the options that interpret an endpoint's responses: `statuses`, `results` and `job`. */
#pragma once

#include "drivers/destination/http/config.h"

void response_config_read(struct options_reader *reader, struct endpoint *endpoint, enum endpoint_kind kind);
