/* Refuses a change set that would delete or modify more of the destination than the model allows. */
#pragma once

#include "runner/sync/change_set.h"

/* `status` is from before the read. */
struct error *check_change_limits(const struct session *session, const struct read_plan *plan,
                                  const struct extract *extract, const struct change_set *changes,
                                  const struct destination_status *status);
