/* Which hosts may receive credentials without TLS. */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

/* Loopback, or a name inside a Kubernetes cluster: one label, `*.svc` or `*.cluster.local`. */
bool host_is_local(struct pool *pool, const char *host);
