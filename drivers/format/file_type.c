#include "drivers/format/file_type.h"

#include <ctype.h>
#include <strings.h>

const char *const format_names[] = {"csv", "json", "ndjson", "parquet", NULL};

static const struct {
    const struct format *format;
    const char *extensions;
    const char *content_type;
} formats[] = {
    [FORMAT_CSV] = {&format_csv, "csv", "text/csv; charset=utf-8"},
    [FORMAT_JSON] = {&format_json_array, "json", "application/json"},
    [FORMAT_NDJSON] = {&format_ndjson, "ndjson jsonl", "application/x-ndjson"},
    [FORMAT_PARQUET] = {&format_parquet, "parquet parq pq", "application/vnd.apache.parquet"},
};

static const char unsupported_compressions[] = "7z br bz2 lz lz4 lzma lzo rar snappy sz tar tgz xz z zip";
static const char unsupported_formats[] = "arrow avro bson db dbf doc docx duckdb feather htm html ipc msgpack numbers "
                                          "ods orc pdf sql sqlite sqlite3 toml xls xlsb xlsm xlsx xml yaml yml";

/* If the last extension of `*name` is one of the space-separated `extensions`, removes it and returns true. */
static bool remove_extension(struct span *name, const char *extensions)
{
    for (const char *next = extensions; *next; next += strspn(next, " ")) {
        size_t length = strcspn(next, " ");
        if (name->len > length && name->data[name->len - length - 1] == '.' &&
            strncasecmp(name->data + name->len - length, next, length) == 0) {
            name->len -= length + 1;
            return true;
        }
        next += length;
    }
    return false;
}

static bool has_extension(struct span name, const char *extensions)
{
    return remove_extension(&name, extensions);
}

static char parse_delimiter(struct options_reader *reader, const struct node *section, const char *text)
{
    if (strcmp(text, "\\t") == 0 || strcasecmp(text, "tab") == 0)
        return '\t';
    unsigned char first = (unsigned char)text[0];
    if (strlen(text) != 1 || first >= 0x80 || isalnum(first) || strchr("\"\r\n", first))
        options_add_error(
            reader, section, "delimiter", "write it in quotes, as in \";\", \"|\" or \"\\t\"",
            "delimiter must be one ASCII character other than a letter, a digit, a quote or a line break");
    return text[0];
}

/* Returns `path` without its compression extension. */
static struct span detect_compression(const char *path, enum compression *compression)
{
    struct span name = span_from_string(path);
    *compression = remove_extension(&name, "gz gzip")    ? COMPRESSION_GZIP
                   : remove_extension(&name, "zst zstd") ? COMPRESSION_ZSTD
                                                         : COMPRESSION_NONE;
    return name;
}

struct file_type file_type_detect(const char *path, int format_option)
{
    struct file_type type = {.format_id = format_option < 0 ? FORMAT_CSV : (enum format_id)format_option};
    const struct span name = detect_compression(path, &type.compression);
    for (size_t i = 0; format_option < 0 && i < COUNT(formats); i++) {
        if (has_extension(name, formats[i].extensions))
            type.format_id = (enum format_id)i;
    }
    type.format = formats[type.format_id].format;
    type.content_type = formats[type.format_id].content_type;
    type.delimiter = type.format_id == FORMAT_CSV && has_extension(name, "tsv tab") ? '\t' : '\0';
    return type;
}

struct file_type file_type_resolve(struct options_reader *reader, const struct node *section, const char *path,
                                   int format_option, const char *delimiter_option)
{
    struct file_type type = file_type_detect(path, format_option);
    struct span name = detect_compression(path, &type.compression);
    if (remove_extension(&name, unsupported_compressions))
        options_add_error(reader, section, "url", "use .gz or .zst",
                          "the extension %s stands for an unsupported compression", path + name.len);
    else if (format_option < 0 && remove_extension(&name, unsupported_formats))
        options_add_error(reader, section, "url",
                          "use .csv, .tsv, .json, .ndjson or .parquet; or set `format` to override the extension",
                          "the extension %s stands for an unsupported format", path + name.len);
    if (delimiter_option)
        type.delimiter = parse_delimiter(reader, section, delimiter_option);
    if (delimiter_option && type.format_id != FORMAT_CSV)
        options_add_error(reader, section, "delimiter", "remove it", "delimiter applies to csv, and the format is %s",
                          format_names[type.format_id]);
    if (type.compression && type.format->has_own_compression)
        options_add_error(reader, section, "url", "end the name with .parquet; a destination takes `compression`",
                          "a %s file compresses its own pages, so it cannot be a .gz or .zst file", type.format->name);
    return type;
}
