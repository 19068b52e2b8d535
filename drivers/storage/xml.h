/* Reads the elements of an object store's XML response. It handles only what those contain: no DTD, no CDATA, and no
 * element inside one of the same name. */
#pragma once

#include "base/buf.h"

/* Finds the first element `name` in `*rest`, at any depth, and advances `*rest` past it. Returns false if there is none
 * or it is not closed. */
bool xml_next_element(struct span *rest, const char *name, struct span *content);

/* The text of the first element `name` in `xml`, with its entities decoded; NULL if there is none or it is invalid. */
const char *xml_get_text(struct pool *pool, struct span xml, const char *name);
