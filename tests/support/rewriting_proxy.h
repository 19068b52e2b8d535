/* A TCP proxy that edits plaintext traffic, so that a real server can pose as a compatible one. */
#pragma once

#include "base/buf.h"

/* Edits `chunk`, the bytes of one read. Calls are serialized. */
typedef void proxy_rewriter(struct buf *chunk, bool is_from_client, const void *context);

struct rewriting_proxy *rewriting_proxy_start(int upstream_port, proxy_rewriter *rewrite,
                                              const void *context) NEVER_NULL;
int rewriting_proxy_get_port(const struct rewriting_proxy *proxy);

/* All that clients have sent, before any edit, with unprintable bytes escaped. */
const char *rewriting_proxy_get_requests(struct rewriting_proxy *proxy) NEVER_NULL;

/* Replaces the first occurrence of `from` in `chunk`. Returns false if there is none. */
bool replace_bytes(struct buf *chunk, struct span from, struct span to);
