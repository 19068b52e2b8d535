/* The `destination` section of a file export. */
#pragma once

#include "drivers/destination/destination.h"
#include "drivers/format/file_type.h"
#include "drivers/storage/config.h"

enum formulas { FORMULAS_GUARD, FORMULAS_KEEP };

struct file_config {
    struct storage_config storage;
    int format;
    bool has_header;
    bool has_bom;
    bool gzip;
    int compression;
    int formulas;
    const char *delimiter;
    const char *op_column;

    /* Set by file_configure. */
    struct file_type type; /* with the compression and the delimiter that apply */
    bool is_incremental;   /* the path has {time}, so each run writes its changes to a new file */
};

extern const struct option_def file_options[];

void file_configure(struct options_reader *reader, const struct node *section, void *target,
                    struct destination_traits *traits);
