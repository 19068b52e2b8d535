#include "tests/support/rewriting_proxy.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/support/support.h"

#define CHUNK_BYTES 65536

struct rewriting_proxy {
    int upstream_port;
    proxy_rewriter *rewrite;
    const void *context;
    struct listener *listener;
    pthread_mutex_t lock;
    struct buf requests;
};

bool replace_bytes(struct buf *chunk, struct span from, struct span to)
{
    const char *found = memmem(chunk->data, chunk->len, from.data, from.len);
    if (!found)
        return false;
    struct buf edited = {0};
    buf_append(&edited, chunk->data, (size_t)(found - chunk->data));
    buf_append_span(&edited, to);
    buf_append(&edited, found + from.len, (size_t)(chunk->data + chunk->len - found) - from.len);
    buf_free(chunk);
    *chunk = edited;
    return true;
}

static bool forward_chunk(struct rewriting_proxy *proxy, int from_fd, int to_fd, bool is_from_client)
{
    struct buf chunk = {0};
    ssize_t len = recv(from_fd, buf_reserve(&chunk, CHUNK_BYTES), CHUNK_BYTES, 0);
    chunk.len = (size_t)MAX(len, 0);
    pthread_mutex_lock(&proxy->lock);
    if (is_from_client)
        text_escape_unprintable(&proxy->requests, buf_get_span(&chunk));
    if (chunk.len)
        proxy->rewrite(&chunk, is_from_client, proxy->context);
    pthread_mutex_unlock(&proxy->lock);
    bool is_open = len > 0 && net_send(to_fd, buf_get_span(&chunk));
    buf_free(&chunk);
    return is_open;
}

static void relay_connection(int client, void *context)
{
    struct rewriting_proxy *proxy = context;
    int server = net_connect(proxy->upstream_port);
    for (bool is_open = true; is_open;) {
        struct pollfd ends[] = {{.fd = client, .events = POLLIN}, {.fd = server, .events = POLLIN}};
        poll(ends, COUNT(ends), -1);
        if (ends[0].revents)
            is_open = forward_chunk(proxy, client, server, true);
        else if (ends[1].revents)
            is_open = forward_chunk(proxy, server, client, false);
    }
    close(server);
}

struct rewriting_proxy *rewriting_proxy_start(int upstream_port, proxy_rewriter *rewrite, const void *context)
{
    struct rewriting_proxy *proxy = mem_new(sizeof(*proxy));
    *proxy = (struct rewriting_proxy){upstream_port, rewrite, context, .lock = PTHREAD_MUTEX_INITIALIZER};
    proxy->listener = listener_start(relay_connection, proxy);
    return proxy;
}

int rewriting_proxy_get_port(const struct rewriting_proxy *proxy)
{
    return listener_get_port(proxy->listener);
}

const char *rewriting_proxy_get_requests(struct rewriting_proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    const char *requests = copy_to_test_pool(buf_get_span(&proxy->requests));
    pthread_mutex_unlock(&proxy->lock);
    return requests;
}
