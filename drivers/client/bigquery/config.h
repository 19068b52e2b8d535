/* Where and how BigQuery jobs run. */
#pragma once

#include <stdint.h>

struct bq_job_config {
    const char *endpoint;
    const char *project;
    const char *dataset;      /* NULL for no default dataset */
    const char *location;     /* NULL: where the query's tables are */
    int64_t bytes_billed_max; /* 0 for no limit */
};
