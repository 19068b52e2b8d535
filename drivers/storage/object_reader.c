#include "drivers/storage/object_reader.h"

#include <stdlib.h>

#include "base/text.h"
#include "drivers/storage/xml.h"

#define READ_BYTES (4 << 20)

/* Without this header, GCS decompresses an object that has Content-Encoding: gzip, and ignores Range. */
#define RAW_CONTENT_HEADER "Accept-Encoding: gzip"

struct object_reader {
    struct storage_reader reader;
    struct object_client *client;
    const struct storage_object *object;
    struct pool pool;
};

static const char *get_encoding_header(const struct object_client *client)
{
    return client->config->kind == STORAGE_GCS ? RAW_CONTENT_HEADER : NULL;
}

/* Azure quotes an ETag in a header but not in a listing. */
static const char *unquote_etag(struct pool *pool, const char *etag)
{
    etag += strncmp(etag, "W/", 2) == 0 ? 2 : 0;
    etag += *etag == '"';
    return pool_copy(pool, etag, strcspn(etag, "\""));
}

static struct error *read_first_byte(struct object_client *client, const char *path)
{
    struct error *err = object_client_send(
        client,
        &(struct object_request){"read", "GET", path, .headers = {"Range: bytes=0-0", get_encoding_header(client)}});
    if (client->status != 416 && strcmp(client->error_code, "NoSuchKey") != 0 &&
        strcmp(client->error_code, "BlobNotFound") != 0)
        return err;
    error_free(err);
    return NULL;
}

struct error *object_check_access(struct storage *storage, const struct storage_upload *upload)
{
    return read_first_byte((struct object_client *)storage, upload->path);
}

struct error *object_stat(struct storage *storage, const char *path, struct pool *pool, struct storage_object *object)
{
    struct object_client *client = (struct object_client *)storage;
    *object = (struct storage_object){.path = pool_copy_string(pool, path)};
    struct error *err = object_client_send(
        client, &(struct object_request){"read", "HEAD", path, .headers = {get_encoding_header(client)}});
    if (client->status == 404) {
        error_free(err);
        return NULL;
    }
    /* The response to HEAD has no body, so only a GET gives the cause. */
    if (err && client->status && err->retry == RETRY_NEVER)
        return error_keep_first(read_first_byte(client, path), err);
    if (err)
        return err;
    if (!text_to_int(span_from_string(object_client_get_header(client, "Content-Length")), &object->size))
        return object_client_new_protocol_error(client, "Content-Length");
    const char *etag = object_client_get_header(client, "ETag");
    if (!etag)
        return object_client_new_protocol_error(client, "ETag");
    object->version = unquote_etag(pool, etag);
    return NULL;
}

static struct error *read_listing_page(struct object_client *client, const struct object_listing *listing,
                                       storage_list_callback *callback, void *context)
{
    struct error *err = NULL;
    struct span entry;
    for (struct span rest = buf_get_span(&client->body);
         !err && xml_next_element(&rest, listing->entry_element, &entry);) {
        struct pool pool = {0};
        struct storage_object object = {.path = xml_get_text(&pool, entry, listing->path_element)};
        const char *etag = xml_get_text(&pool, entry, listing->version_element);
        /* An Azure account with a hierarchical namespace lists its directories as blobs. */
        const char *resource_type = xml_get_text(&pool, entry, "ResourceType");
        if (!object.path || !etag ||
            !text_to_int(span_from_string(xml_get_text(&pool, entry, listing->size_element)), &object.size) ||
            object.size < 0) {
            err = object_client_new_protocol_error(client, listing->entry_element);
        } else if (!resource_type || strcmp(resource_type, "directory") != 0) {
            object.version = unquote_etag(&pool, etag);
            err = callback(context, &object);
        }
        pool_free(&pool);
    }
    return err;
}

struct error *object_list(struct storage *storage, const struct object_listing *listing, const char *prefix,
                          int max_depth, storage_list_callback *callback, void *context)
{
    struct object_client *client = (struct object_client *)storage;
    struct pool pool = {0};
    struct buf query = {0};
    struct error *err = NULL;
    const char *marker = NULL;
    do {
        buf_set(&query, span_from_string(listing->query));
        object_query_add(&query, "prefix", *prefix ? prefix : NULL);
        object_query_add(&query, "delimiter", max_depth ? NULL : "/");
        object_query_add(&query, listing->marker_parameter, marker);
        const struct object_request request = {"list", "GET", "", buf_get_string(&query),
                                               .root_element = listing->root_element};
        if ((err = object_client_send(client, &request)) ||
            (err = read_listing_page(client, listing, callback, context)))
            break;
        const char *previous_marker = marker;
        const char *is_truncated = xml_get_text(&pool, buf_get_span(&client->body), "IsTruncated");
        marker = xml_get_text(&pool, buf_get_span(&client->body), listing->marker_element);
        marker = marker && *marker ? marker : NULL;
        /* A listing that ended early would look like deleted rows. */
        if (marker ? previous_marker && strcmp(marker, previous_marker) == 0
                   : is_truncated && strcmp(is_truncated, "true") == 0)
            err = object_client_new_protocol_error(client, listing->marker_element);
    } while (!err && marker);
    buf_free(&query);
    pool_free(&pool);
    return err;
}

static struct error *check_range(struct object_reader *reader, int64_t offset, size_t length)
{
    struct object_client *client = reader->client;
    struct pool pool = {0};
    const char *etag = object_client_get_header(client, "ETag");
    const bool is_changed = etag && strcmp(unquote_etag(&pool, etag), reader->object->version) != 0;
    pool_free(&pool);
    if (is_changed)
        return storage_new_changed_error(&client->storage, reader->reader.name);
    if (client->body.len != length || (offset && client->status != 206))
        return object_client_new_protocol_error(client, "byte range");
    return NULL;
}

static struct error *read_one_range(struct object_reader *reader, int64_t offset, size_t length, struct buf *out)
{
    struct object_client *client = reader->client;
    char *range = mem_printf("Range: bytes=%lld-%lld", (long long)offset, (long long)offset + (long long)length - 1);
    char *condition = mem_printf("If-Match: \"%s\"", reader->object->version);
    struct error *err = object_client_send(
        client, &(struct object_request){"read", "GET", reader->object->path,
                                         .headers = {range, condition, get_encoding_header(client)}});
    free(range);
    free(condition);
    if (client->status == 412 || client->status == 404 || client->status == 416)
        return error_keep_first(storage_new_changed_error(&client->storage, reader->reader.name), err);
    if (!err && !(err = check_range(reader, offset, length)))
        buf_append_span(out, buf_get_span(&client->body));
    return err;
}

static struct error *read_range(struct storage_reader *handle, int64_t offset, size_t length, struct buf *out)
{
    struct error *err = NULL;
    for (size_t start = 0; !err && start < length; start += READ_BYTES)
        err = read_one_range((struct object_reader *)handle, offset + (int64_t)start, MIN(length - start, READ_BYTES),
                             out);
    return err;
}

static void close_reader(struct storage_reader *handle)
{
    pool_free(&((struct object_reader *)handle)->pool);
    free(handle);
}

struct error *object_open_reader(struct storage *storage, const struct storage_object *object,
                                 struct storage_reader **out)
{
    struct object_reader *reader = mem_new(sizeof(*reader));
    reader->client = (struct object_client *)storage;
    reader->object = object;
    reader->reader = (struct storage_reader){pool_printf(&reader->pool, "%s%s", storage->url_prefix, object->path),
                                             object->size, READ_BYTES, read_range, close_reader};
    *out = &reader->reader;
    return NULL;
}
