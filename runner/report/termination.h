/* The pod's termination message, which `kubectl describe` shows. */
#pragma once

#include "runner/report/summary.h"

/* Replaces the content of `out` with the summary as JSON, shortened to the size that the kubelet keeps. */
void termination_format(struct buf *out, const struct summary *summary, const struct error *err);

/* Does nothing outside Kubernetes, and ignores errors. */
void termination_write(struct span message);
