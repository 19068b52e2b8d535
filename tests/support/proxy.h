/* A TCP proxy in front of one of the test's own servers, which injects network faults. */
#pragma once

#include "base/buf.h"

enum proxy_action {
    PROXY_PASS,
    PROXY_STALL, /* forwards neither data nor a close until the rule changes */
    PROXY_RESET, /* resets every connection, new ones too */
};

/* The action starts at once, or when its trigger is met, and then applies to all connections. */
struct proxy_rule {
    enum proxy_action action;
    size_t after_bytes;     /* trigger: exactly this many more bytes have gone from the server to clients */
    const char *after_text; /* trigger: a client has sent this, unencrypted, and it was forwarded */
    int after_sends;        /* trigger: clients have sent this many more packets; the last was forwarded */
    int delay_ms;           /* before each packet from the server */
};

struct proxy *proxy_start(int upstream_port) NEVER_NULL;
int proxy_get_port(const struct proxy *proxy);
void proxy_set_rule(struct proxy *proxy, struct proxy_rule rule);
bool proxy_is_triggered(struct proxy *proxy);
int proxy_get_send_count(struct proxy *proxy); /* packets from clients so far */
