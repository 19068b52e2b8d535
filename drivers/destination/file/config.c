#include "drivers/destination/file/config.h"

#include "drivers/destination/file/path_template.h"

static const char *const formula_choices[] = {"guard", "keep", NULL};
static const char *const compression_choices[] = {[COMPRESSION_NONE] = "none",
                                                  [COMPRESSION_GZIP] = "gzip",
                                                  [COMPRESSION_ZSTD] = "zstd",
                                                  [COMPRESSION_SNAPPY] = "snappy",
                                                  NULL};

#define AT(member) offsetof(struct file_config, member)

const struct option_def file_options[] = {
    {"url", OPT_STRING, OPT_REQUIRED | OPT_DESTINATION_IDENTITY, AT(storage.url),
     .help = "`file:///ABSOLUTE/PATH`, `file:PATH` relative to the model, `s3://BUCKET/KEY`, `gs://BUCKET/KEY`, "
             "`az://ACCOUNT/CONTAINER/KEY`, or `\"-\"` for stdout. `{date}` is the UTC date. With `{time}`, each run "
             "writes its changes to a new file."},
    {"format", OPT_CHOICE, 0, AT(format), .choices = format_names,
     .help =
         "By default `json` for `.json`, `ndjson` for `.ndjson` or `.jsonl`, `parquet` for `.parquet`, else `csv`."},
    {"header", OPT_BOOL, OPT_NO_FINGERPRINT, AT(has_header), "true", .help = "Start a CSV file with the column names."},
    {"delimiter", OPT_STRING, 0, AT(delimiter),
     .help = "The character between CSV fields. By default a comma, or a tab for `.tsv`."},
    {"bom", OPT_BOOL, OPT_NO_FINGERPRINT, AT(has_bom),
     .help = "Start a CSV file with a UTF-8 byte order mark, which Excel needs."},
    {"compression", OPT_CHOICE, OPT_NO_FINGERPRINT, AT(compression), .choices = compression_choices,
     .help = "For Parquet, the page codec, `snappy` by default. For other formats, by default `gzip` for `.gz`, `zstd` "
             "for `.zst`, else `none`."},
    {"gzip", OPT_BOOL, OPT_NO_FINGERPRINT, AT(gzip), .help = "The same as `compression: gzip`."},
    {"formulas", OPT_CHOICE, 0, AT(formulas), "guard", formula_choices,
     .help =
         "`guard` puts a `'` before CSV text that a spreadsheet would run as a formula. `keep` leaves it as it is."},
    {"opColumn", OPT_STRING, 0, AT(op_column),
     .help = "With `{time}` in the path: the name of a last column that holds `add`, `change` or `remove`. The file "
             "then takes removals."},
    STORAGE_OPTIONS(AT(storage)),
    {0},
};

static void resolve_compression(struct options_reader *reader, const struct node *section, struct file_config *config)
{
    struct file_type *type = &config->type;
    const enum compression by_extension = type->compression;
    if (type->format->has_own_compression)
        type->compression = COMPRESSION_SNAPPY;
    if (config->compression >= 0)
        type->compression = (enum compression)config->compression;
    else if (config->gzip)
        type->compression = COMPRESSION_GZIP;
    else if (by_extension == COMPRESSION_GZIP && node_get(section, "gzip"))
        type->compression = COMPRESSION_NONE;

    const char *name = compression_choices[type->compression];
    if (config->gzip && type->compression != COMPRESSION_GZIP)
        options_add_error(reader, section, "gzip", "remove it", "destination.gzip contradicts compression: %s", name);
    else if (type->compression == COMPRESSION_SNAPPY && !type->format->has_own_compression)
        options_add_error(reader, section, "compression", "use gzip or zstd", "snappy applies only to parquet");
    else if (by_extension && type->compression != by_extension && (config->compression >= 0 || config->gzip))
        options_add_error(reader, section, "url", "change the extension or the compression",
                          "the extension stands for %s, but the compression is %s", compression_choices[by_extension],
                          name);
}

static void configure_location(struct options_reader *reader, const struct node *section, struct file_config *config)
{
    storage_configure(reader, section, "destination", &config->storage);
    const struct span placeholder = path_template_find_unknown(config->storage.url);
    if (placeholder.len && !node_get(section, "url")->is_unresolved)
        options_add_error(reader, section, "url", "the placeholders are {time} and {date}; a literal { is written %7B",
                          "destination.url has the unknown placeholder %.*s", (int)placeholder.len, placeholder.data);
    config->is_incremental = strstr(config->storage.path, TIME_PLACEHOLDER) != NULL;
}

void file_configure(struct options_reader *reader, const struct node *section, void *target,
                    struct destination_traits *traits)
{
    struct file_config *config = target;
    options_read(reader, file_options, section, "destination", config);
    traits->writes_to_stdout = config->storage.url && strcmp(config->storage.url, "-") == 0;
    config->storage.path = "";
    if (traits->writes_to_stdout)
        config->storage.driver = &storage_stdout;
    else if (config->storage.url)
        configure_location(reader, section, config);
    config->type = file_type_resolve(reader, section, config->storage.path, config->format, config->delimiter);
    if (!config->type.delimiter)
        config->type.delimiter = ',';
    resolve_compression(reader, section, config);
    if (config->has_bom && config->type.format_id != FORMAT_CSV)
        options_add_error(reader, section, "bom", "remove it", "destination.bom applies to csv, and the format is %s",
                          format_names[config->type.format_id]);
    if (config->op_column && (!config->is_incremental || !*config->op_column))
        options_add_error(reader, section, "opColumn",
                          "put {time} in destination.url, so that each run writes its changes",
                          "destination.opColumn needs a column name, and {time} in the path");
    traits->is_atomic = true;
    traits->is_stateless = true;
    traits->requires_full_rewrite = traits->is_order_sensitive = !config->is_incremental;
    traits->accepts_deletes = traits->requires_full_rewrite || config->op_column;
}
