/* One CSV record without a header, as a document. */
#pragma once

#include "base/document.h"

struct csv_document_format {
    struct document_format format; /* first, so that document.format leads to the delimiter */
    char delimiter;
};

struct csv_document_format csv_create_document_format(char delimiter);

/* Returns DOCUMENT_FIELDS or DOCUMENT_UNPARSABLE, which points to `format` and into `text`. */
struct document csv_parse_document(const struct csv_document_format *format, struct span text);
