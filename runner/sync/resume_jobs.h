/* Waits for the asynchronous jobs that an interrupted or partial run submitted, before anything newer is sent. */
#pragma once

#include "runner/sync/session.h"

/* Adds the jobs' outcomes to the progress and journal of the open ledger, after a failure too. */
struct error *resume_jobs(struct session *session);
