/* Detection of CSV injection. */
#pragma once

#include "base/buf.h"

/* Whether a spreadsheet would evaluate a cell that holds `text`. */
bool text_is_formula(struct span text);
