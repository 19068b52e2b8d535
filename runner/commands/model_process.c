#include "runner/commands/model_process.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

static bool read_exactly(int socket, void *data, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t count = read(socket, (char *)data + done, len - done);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

static bool send_report(int socket, const struct run_report *report)
{
    struct buf body = {0};
    pack_varint(&body, (uint64_t)report->exit_status);
    pack_varint(&body, report->is_idle);
    pack_varint(&body, report->writes_to_stdout);
    pack_span(&body, buf_get_span(&report->summary));
    pack_span(&body, buf_get_span(&report->termination_message));
    bool is_sent = !file_write(socket, (struct span){(const char *)&body.len, sizeof(body.len)}) &&
                   !file_write(socket, buf_get_span(&body));
    buf_free(&body);
    return is_sent;
}

/* Each byte from the parent requests a run, and the end of the stream requests an exit. */
static _Noreturn void serve_requests(int socket, struct model_runner *runner, const struct catalog_entry *entry)
{
    struct run_report report = {0};
    for (char request; read_exactly(socket, &request, 1);) {
        model_runner_run(runner, entry, &report);
        if (!send_report(socket, &report))
            break;
    }
    model_runner_close(runner);
    _exit(0);
}

static struct error *new_start_error(int error_number)
{
    return error_new(ERROR_LIMIT, RETRY_LATER, "lower --jobs, or raise the limits on processes and open files",
                     "cannot start a process for the model: %s", strerror(error_number));
}

struct error *model_process_request_run(struct model_process *process, const struct invocation *invocation,
                                        const struct catalog_entry *entry, struct shared_region *connection_state)
{
    if (!process->pid) {
        int sockets[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
            return new_start_error(errno);
        pid_t parent = getpid();
        pid_t pid = fork();
        struct error *err = pid < 0 ? new_start_error(errno) : NULL;
        if (pid == 0) {
            if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
                _exit(1);
            close(sockets[0]);
            serve_requests(sockets[1],
                           &(struct model_runner){.invocation = invocation, .connection_state = connection_state},
                           entry);
        }
        close(sockets[1]);
        if (err) {
            close(sockets[0]);
            return err;
        }
        *process = (struct model_process){pid, sockets[0]};
    }
    /* If the process has died, model_process_receive_report reports that. */
    (void)file_write(process->socket, span_from_string("r"));
    return NULL;
}

void model_process_request_stop(const struct model_process *process)
{
    /* Sibling processes have inherited this descriptor, so closing it would not end the stream. */
    if (process->pid)
        shutdown(process->socket, SHUT_WR);
}

static int wait_for_exit(struct model_process *process)
{
    int status = 0;
    model_process_request_stop(process);
    while (waitpid(process->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(process->socket);
    *process = (struct model_process){0};
    return status;
}

void model_process_stop(struct model_process *process)
{
    if (process->pid)
        wait_for_exit(process);
}

struct error *model_process_receive_report(struct model_process *process, struct run_report *report)
{
    size_t len = 0;
    struct buf body = {0};
    bool is_complete =
        read_exactly(process->socket, &len, sizeof(len)) && read_exactly(process->socket, buf_reserve(&body, len), len);
    if (is_complete) {
        struct unpack in = unpack_from_span((struct span){body.data, len});
        report->exit_status = (int)unpack_varint(&in);
        report->is_idle = unpack_varint(&in);
        report->writes_to_stdout = unpack_varint(&in);
        buf_set(&report->summary, unpack_span(&in));
        buf_set(&report->termination_message, unpack_span(&in));
    }
    buf_free(&body);
    if (is_complete)
        return NULL;
    int status = wait_for_exit(process);
    const char *hint = "the next run resumes; if the process ran out of memory, raise the limit or lower --jobs";
    if (WIFSIGNALED(status))
        return error_new(ERROR_LIMIT, RETRY_LATER, hint, "the model's process was killed by signal %d (%s)",
                         WTERMSIG(status), strsignal(WTERMSIG(status)));
    return error_new(ERROR_LIMIT, RETRY_LATER, hint, "the model's process exited with status %d before it reported",
                     WEXITSTATUS(status));
}
