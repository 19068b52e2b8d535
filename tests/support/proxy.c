#include "tests/support/proxy.h"

#include <poll.h>
#include <unistd.h>

#include "tests/support/net.h"
#include "tests/support/test_context.h"

enum { POLL_MS = 20, PACKET_BYTES = 64 * 1024 };

struct proxy {
    struct listener *listener;
    int upstream_port;
    pthread_mutex_t lock;
    struct proxy_rule rule; /* each trigger is cleared as it is met */
    int send_count;
};

static bool is_triggered(const struct proxy_rule *rule)
{
    return !rule->after_bytes && !rule->after_text && !rule->after_sends;
}

static struct proxy_rule get_rule(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    struct proxy_rule rule = proxy->rule;
    pthread_mutex_unlock(&proxy->lock);
    return rule;
}

static void count_packet(struct proxy *proxy, struct span packet, bool from_server)
{
    pthread_mutex_lock(&proxy->lock);
    struct proxy_rule *rule = &proxy->rule;
    if (from_server) {
        rule->after_bytes -= MIN(rule->after_bytes, packet.len);
    } else {
        proxy->send_count++;
        rule->after_sends -= rule->after_sends > 0;
        if (rule->after_text && memmem(packet.data, packet.len, rule->after_text, strlen(rule->after_text)))
            rule->after_text = NULL;
    }
    pthread_mutex_unlock(&proxy->lock);
}

static bool forward_packet(struct proxy *proxy, int from, int to, bool from_server)
{
    char packet[PACKET_BYTES];
    struct proxy_rule rule = get_rule(proxy);
    if (rule.action != PROXY_PASS && is_triggered(&rule))
        return true;
    if (from_server && rule.delay_ms)
        sleep_ms(rule.delay_ms);
    size_t max_bytes = from_server && rule.after_bytes ? MIN(rule.after_bytes, sizeof(packet)) : sizeof(packet);
    ssize_t received = read(from, packet, max_bytes);
    if (received <= 0)
        return false;
    count_packet(proxy, (struct span){packet, (size_t)received}, from_server);
    return net_send(to, (struct span){packet, (size_t)received});
}

static void relay_connection(int client, void *context)
{
    struct proxy *proxy = context;
    int server = net_connect(proxy->upstream_port);
    if (server < 0)
        return;
    for (bool open = true; open;) {
        struct proxy_rule rule = get_rule(proxy);
        enum proxy_action action = is_triggered(&rule) ? rule.action : PROXY_PASS;
        struct pollfd ends[] = {{.fd = client, .events = POLLIN}, {.fd = server, .events = POLLIN}};
        if (action == PROXY_RESET) {
            net_reset_on_close(client);
            break;
        }
        poll(ends, action == PROXY_STALL ? 0 : COUNT(ends), POLL_MS);
        open = (!ends[0].revents || forward_packet(proxy, client, server, false)) &&
               (!ends[1].revents || forward_packet(proxy, server, client, true));
    }
    close(server);
}

struct proxy *proxy_start(int upstream_port)
{
    struct proxy *proxy = mem_new(sizeof(*proxy));
    proxy->upstream_port = upstream_port;
    pthread_mutex_init(&proxy->lock, NULL);
    proxy->listener = listener_start(relay_connection, proxy);
    return proxy;
}

int proxy_get_port(const struct proxy *proxy)
{
    return listener_get_port(proxy->listener);
}

void proxy_set_rule(struct proxy *proxy, struct proxy_rule rule)
{
    pthread_mutex_lock(&proxy->lock);
    proxy->rule = rule;
    pthread_mutex_unlock(&proxy->lock);
}

bool proxy_is_triggered(struct proxy *proxy)
{
    struct proxy_rule rule = get_rule(proxy);
    return is_triggered(&rule);
}

int proxy_get_send_count(struct proxy *proxy)
{
    pthread_mutex_lock(&proxy->lock);
    int send_count = proxy->send_count;
    pthread_mutex_unlock(&proxy->lock);
    return send_count;
}
