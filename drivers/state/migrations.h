/* The version of the state database's schema. */
#pragma once

#define STATE_FORMAT_VERSION 2
