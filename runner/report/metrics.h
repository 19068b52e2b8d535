/* A run's metrics in Prometheus's text format, for a Pushgateway or a file. */
#pragma once

#include "runner/model/model.h"
#include "runner/report/summary.h"

/* Called at the end of every run, whether or not its model was accepted. A failure is only logged. */
void metrics_publish(const struct model *model, const struct summary *summary, const struct error *err);
