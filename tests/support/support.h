/* All that a test file usually needs. */
#pragma once

#include "tests/support/database.h"
#include "tests/support/net.h"
#include "tests/support/process.h"
#include "tests/support/proxy.h"
#include "tests/support/receiver.h"
#include "tests/support/rng.h"
#include "tests/support/server.h"
#include "tests/support/test_context.h"
