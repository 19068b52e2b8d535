/* For `make tsan`. librdkafka uses C11's threads, which ThreadSanitizer does not follow, so these pass each call on to
 * POSIX's, which it does. In glibc the two have the same types. */
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <threads.h>

static int to_thrd_status(int error_number)
{
    return !error_number ? thrd_success : error_number == ETIMEDOUT ? thrd_timedout : thrd_error;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int thrd_create(thrd_t *thread, thrd_start_t work, void *context)
{
    return to_thrd_status(pthread_create(thread, NULL, (void *(*)(void *))(void (*)(void))work, context));
}

int thrd_join(thrd_t thread, int *result)
{
    void *returned = NULL;
    int error_number = pthread_join(thread, &returned);
    if (result)
        *result = (int)(intptr_t)returned;
    return to_thrd_status(error_number);
}

int thrd_detach(thrd_t thread)
{
    return to_thrd_status(pthread_detach(thread));
}

int mtx_lock(mtx_t *mutex)
{
    return to_thrd_status(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

int mtx_unlock(mtx_t *mutex)
{
    return to_thrd_status(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

void mtx_destroy(mtx_t *mutex)
{
    pthread_mutex_destroy((pthread_mutex_t *)mutex);
}

int cnd_wait(cnd_t *condition, mtx_t *mutex)
{
    return to_thrd_status(pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex));
}

int cnd_timedwait(cnd_t *condition, mtx_t *mutex, const struct timespec *deadline)
{
    return to_thrd_status(pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, deadline));
}

void call_once(once_flag *flag, void (*work)(void))
{
    pthread_once((pthread_once_t *)flag, work);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* The library is not instrumented, so its atomic reference counts look like races with the frees that they guard. */
// NOLINTNEXTLINE(bugprone-reserved-identifier)
const char *__tsan_default_suppressions(void)
{
    return "race:librdkafka.so\n";
}
