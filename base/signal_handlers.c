#include "base/signal_handlers.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

#define GRACE_SECONDS 9

static atomic_int caught_signal;
static void (*_Atomic cleanups[4])(void);

void register_exit_cleanup(void (*cleanup)(void))
{
    for (size_t i = 0; i < COUNT(cleanups); i++) {
        if (!cleanups[i] || cleanups[i] == cleanup) {
            cleanups[i] = cleanup;
            return;
        }
    }
}

static void run_cleanups(void)
{
    for (size_t i = 0; i < COUNT(cleanups) && cleanups[i]; i++)
        cleanups[i]();
}

_Noreturn void exit_immediately(const char *reason, int status)
{
    run_cleanups();
    const char *parts[] = {"{\"level\":\"error\",\"message\":\"", reason, "\"}\n"};
    for (size_t i = 0; i < COUNT(parts) && write(STDERR_FILENO, parts[i], strlen(parts[i])) > 0;)
        i++;
    _exit(status);
}

static void on_termination_signal(int signal_number)
{
    int no_signal = 0;
    if (atomic_compare_exchange_strong(&caught_signal, &no_signal, signal_number))
        alarm(GRACE_SECONDS);
}

static void on_alarm(int signal_number)
{
    exit_immediately("stopped by a signal before progress could be saved",
                     128 + (caught_signal ? caught_signal : signal_number));
}

static void on_crash(int signal_number)
{
    run_cleanups();
    (void)raise(signal_number);
}

static void set_handler(int signal_number, void (*handler)(int), unsigned flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags};
    sigaction(signal_number, &action, NULL);
}

void cancel_install_signal_handlers(void)
{
    static const int termination_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU, SIGUSR1, SIGUSR2};
    static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    struct sigaction previous;
    for (size_t i = 0; i < COUNT(termination_signals); i++) {
        /* nohup sets SIGHUP to SIG_IGN, which must be preserved. */
        if (termination_signals[i] != SIGHUP ||
            (sigaction(SIGHUP, NULL, &previous) == 0 && previous.sa_handler != SIG_IGN))
            set_handler(termination_signals[i], on_termination_signal, SA_RESTART);
    }
    for (size_t i = 0; i < COUNT(crash_signals); i++) {
        /* Keep a sanitizer's handler, which prints a stack trace. */
        if (sigaction(crash_signals[i], NULL, &previous) == 0 && previous.sa_handler == SIG_DFL)
            set_handler(crash_signals[i], on_crash, SA_RESETHAND);
    }
    set_handler(SIGALRM, on_alarm, 0);
    set_handler(SIGPIPE, SIG_IGN, 0);
    set_handler(SIGXFSZ, SIG_IGN, 0);
}

int cancel_get_signal(void)
{
    return caught_signal;
}
