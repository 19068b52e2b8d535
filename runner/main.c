#include "base/cancel.h"
#include "base/json.h"
#include "base/log.h"
#include "runner/commands/command.h"
#include "runner/report/summary.h"

int main(int argc, char **argv)
{
    struct invocation invocation = {0};
    mem_init();
    cancel_install_signal_handlers();
    struct error *err = invocation_parse(&invocation, argc, argv);
    if (!err)
        err = invocation.command->run(&invocation);
    if (err && invocation.json && !invocation.is_error_reported) {
        buf_set(&invocation.out, span_from_string("{\"status\":\"failed\""));
        error_write_json(&invocation.out, err);
        buf_append_text(&invocation.out, "}\n");
    }
    err = error_keep_first(err, invocation_flush(&invocation));
    if (err)
        log_error(err);
    int status = err ? error_get_exit_status(err) : invocation.status;
    error_free(err);
    invocation_free(&invocation);
    return status;
}
