/* `validate --connect`: tests a route's URL and credentials without sending a row. */
#pragma once

#include "drivers/destination/http/route.h"

struct error *connection_check_route(const struct route *route);
