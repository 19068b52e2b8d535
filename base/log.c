#include "base/log.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/secret.h"
#include "base/text.h"

struct level {
    const char *name;
    const char *color; /* NULL: the terminal shows no label */
};

static const struct level debug = {"debug", "\033[2m"};
static const struct level info = {"info", NULL}, warning = {"warning", "\033[1;33m"}, failure = {"error", "\033[1;31m"},
                          hint_level = {"hint", "\033[1;36m"};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buf model;
static struct buf status;
static bool is_debug_enabled;
static bool is_model_shown;
static bool is_status_disabled;

void log_set_model(const char *name)
{
    pthread_mutex_lock(&lock);
    buf_set(&model, span_from_string(name));
    pthread_mutex_unlock(&lock);
}

void log_show_model(void)
{
    is_model_shown = true;
}

void log_disable_status(void)
{
    is_status_disabled = true;
}

bool log_is_terminal(void)
{
    return isatty(STDERR_FILENO);
}

bool log_has_color(int fd)
{
    const char *off = getenv("NO_COLOR");
    const char *term = getenv("TERM");
    return isatty(fd) && !(off && *off) && !(term && strcmp(term, "dumb") == 0);
}

static void add_text(struct buf *out, const struct level *level, const char *message)
{
    if (is_model_shown && model.len) {
        text_escape_unprintable(out, buf_get_span(&model));
        buf_append_text(out, ": ");
    }
    if (level->color && log_has_color(STDERR_FILENO))
        buf_printf(out, "%s%s:\033[0m ", level->color, level->name);
    else if (level->color)
        buf_printf(out, "%s: ", level->name);
    do {
        size_t len = strcspn(message, "\n");
        text_escape_unprintable(out, (struct span){message, len});
        buf_append_text(out, message[len] ? "\n  " : "\n");
        message += len;
    } while (*message++);
}

static void add_json(struct buf *out, const struct level *level, const char *message, const struct error *err)
{
    buf_append_text(out, "{\"time\":\"");
    timestamp_format_instant(out, timestamp_from_ticks(clock_get_wall_ms(), 1000));
    buf_append_char(out, '"');
    json_put_text(out, "level", level->name);
    if (model.len)
        json_put_text(out, "model", buf_get_string(&model));
    json_put_text(out, "message", message);
    if (err) {
        json_put_text(out, "code", error_get_code_name(err->code));
        json_put_text(out, "hint", err->hint);
    }
    buf_append_text(out, "}\n");
}

/* Writes `lines` above the status line. The caller holds the lock. */
static void write_lines(struct span lines, bool erase)
{
    struct buf out = {0};
    buf_append_text(&out, erase ? "\r\033[K" : "");
    buf_append_span(&out, lines);
    buf_append_span(&out, buf_get_span(&status));
    (void)fwrite(out.data, 1, out.len, stderr);
    buf_free(&out);
}

static void write_entry(const struct level *level, const char *text, const struct error *err)
{
    char *message = secret_scrub(span_from_string(text));
    struct buf lines = {0};
    pthread_mutex_lock(&lock);
    if (log_is_terminal()) {
        add_text(&lines, level, message);
        if (err && *err->hint)
            add_text(&lines, &hint_level, err->hint);
    } else {
        add_json(&lines, level, message, err);
    }
    write_lines(buf_get_span(&lines), status.len > 0);
    pthread_mutex_unlock(&lock);
    buf_free(&lines);
    free(message);
}

static void write_formatted_entry(const struct level *level, const char *format, va_list values) PRINTF(2, 0);

static void write_formatted_entry(const struct level *level, const char *format, va_list values)
{
    char *text = mem_vprintf(format, values);
    write_entry(level, text, NULL);
    free(text);
}

void log_set_verbose(bool is_verbose)
{
    is_debug_enabled = is_verbose;
}

void log_debug(const char *format, ...)
{
    if (!is_debug_enabled)
        return;
    va_list values;
    va_start(values, format);
    write_formatted_entry(&debug, format, values);
    va_end(values);
}

void log_info(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    write_formatted_entry(&info, format, values);
    va_end(values);
}

void log_warn(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    write_formatted_entry(&warning, format, values);
    va_end(values);
}

void log_error(const struct error *err)
{
    write_entry(&failure, err->message, err);
}

void log_set_status(const char *line)
{
    if (is_status_disabled || !log_is_terminal())
        return;
    pthread_mutex_lock(&lock);
    bool shown = status.len > 0;
    buf_set(&status, span_from_string(line));
    write_lines(span_from_string(""), shown);
    pthread_mutex_unlock(&lock);
}
