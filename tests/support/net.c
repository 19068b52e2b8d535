#include "tests/support/net.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

struct peer {
    struct listener *listener;
    int fd;
    LIST_ENTRY(peer) link;
};

struct listener {
    int fd;
    int port;
    void (*serve)(int fd, void *context);
    void *context;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t peer_closed;
    LIST_HEAD(, peer) peers;
};

static void abort_unless(bool succeeded, const char *call_name)
{
    if (!succeeded) {
        perror(call_name);
        abort();
    }
}

static struct sockaddr_in make_loopback_address(int port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int bind_free_port(int *port)
{
    struct sockaddr_in address = make_loopback_address(0);
    socklen_t size = sizeof(address);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    abort_unless(fd >= 0, "socket");
    abort_unless(bind(fd, (struct sockaddr *)&address, size) == 0, "bind");
    abort_unless(getsockname(fd, (struct sockaddr *)&address, &size) == 0, "getsockname");
    *port = ntohs(address.sin_port);
    return fd;
}

static void disable_nagle(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static void *serve_peer(void *argument)
{
    struct peer *peer = argument;
    struct listener *listener = peer->listener;
    listener->serve(peer->fd, listener->context);
    pthread_mutex_lock(&listener->lock);
    LIST_REMOVE(peer, link);
    close(peer->fd);
    free(peer);
    pthread_cond_signal(&listener->peer_closed);
    pthread_mutex_unlock(&listener->lock);
    return NULL;
}

static void *accept_peers(void *argument)
{
    struct listener *listener = argument;
    for (int fd; (fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        struct peer *peer = mem_new(sizeof(*peer));
        *peer = (struct peer){.listener = listener, .fd = fd};
        disable_nagle(fd);
        pthread_mutex_lock(&listener->lock);
        LIST_INSERT_HEAD(&listener->peers, peer, link);
        pthread_mutex_unlock(&listener->lock);
        pthread_t thread;
        abort_unless(pthread_create(&thread, NULL, serve_peer, peer) == 0, "pthread_create");
        pthread_detach(thread);
    }
    return NULL;
}

struct listener *listener_start(void (*serve)(int fd, void *context), void *context)
{
    signal(SIGPIPE, SIG_IGN); /* OpenSSL writes without MSG_NOSIGNAL */
    struct listener *listener = mem_new(sizeof(*listener));
    listener->serve = serve;
    listener->context = context;
    listener->fd = bind_free_port(&listener->port);
    pthread_mutex_init(&listener->lock, NULL);
    pthread_cond_init(&listener->peer_closed, NULL);
    abort_unless(listen(listener->fd, SOMAXCONN) == 0, "listen");
    abort_unless(pthread_create(&listener->thread, NULL, accept_peers, listener) == 0, "pthread_create");
    return listener;
}

int listener_get_port(const struct listener *listener)
{
    return listener->port;
}

void listener_stop(struct listener *listener)
{
    shutdown(listener->fd, SHUT_RDWR);
    pthread_join(listener->thread, NULL);
    close(listener->fd);
    pthread_mutex_lock(&listener->lock);
    for (struct peer *peer = LIST_FIRST(&listener->peers); peer; peer = LIST_NEXT(peer, link))
        shutdown(peer->fd, SHUT_RDWR);
    while (!LIST_EMPTY(&listener->peers))
        pthread_cond_wait(&listener->peer_closed, &listener->lock);
    pthread_mutex_unlock(&listener->lock);
    free(listener);
}

int net_connect(int port)
{
    struct sockaddr_in address = make_loopback_address(port);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    abort_unless(fd >= 0, "socket");
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0) {
        close(fd);
        return -1;
    }
    disable_nagle(fd);
    return fd;
}

bool net_send(int fd, struct span data)
{
    for (size_t at = 0; at < data.len;) {
        ssize_t sent = send(fd, data.data + at, data.len - at, MSG_NOSIGNAL);
        if (sent < 0)
            return false;
        at += (size_t)sent;
    }
    return true;
}

void net_reset_on_close(int fd)
{
    struct linger linger = {.l_onoff = 1};
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
}

bool net_wait_hangup(int fd, int ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLRDHUP}, 1, ms) != 0;
}

int net_reserve_closed_port(void)
{
    int port;
    bind_free_port(&port);
    return port;
}
