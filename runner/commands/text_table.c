#include "runner/commands/text_table.h"

#include <locale.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define COLUMN_GAP 2
#define TRUNCATED_WIDTH_MIN 8
#define ELLIPSIS "…"

struct text_cell {
    const char *text;
    size_t width;
    enum text_style style;
};

static size_t get_character_width(struct span character)
{
    static locale_t utf8;
    if (character.len == 1)
        return 1;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t before = uselocale(utf8);
    wchar_t wide = 0;
    int width = mbrtowc(&wide, character.data, character.len, &(mbstate_t){0}) == character.len ? wcwidth(wide) : -1;
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

static struct text_cell truncate_cell(struct pool *pool, struct text_cell cell, size_t width_max)
{
    if (cell.width <= width_max)
        return cell;
    struct span rest = span_from_string(cell.text);
    size_t width = 0;
    for (;;) {
        struct span character = {rest.data, text_get_utf8_length(rest)};
        if (width + get_character_width(character) >= width_max)
            break;
        width += get_character_width(character);
        rest = (struct span){rest.data + character.len, rest.len - character.len};
    }
    return (struct text_cell){pool_printf(pool, "%.*s" ELLIPSIS, (int)(rest.data - cell.text), cell.text), width + 1,
                              cell.style};
}

void text_table_add(struct text_table *table, enum text_style style, struct span text)
{
    struct buf printable = {0};
    struct buf escaped = {0};
    text_escape_unprintable(&printable, text);
    text_replace(&escaped, buf_get_span(&printable), "|", table->is_markdown ? "\\|" : "|");
    buf_free(&printable);
    struct text_cell cell = {.style = style};
    for (size_t at = 0, len = 0; at < escaped.len; at += len) {
        len = text_get_utf8_length((struct span){escaped.data + at, escaped.len - at});
        cell.width += get_character_width((struct span){escaped.data + at, len});
    }
    cell.text = buf_move_to_pool(&table->pool, &escaped);
    table->cells = mem_grow(table->cells, table->count, sizeof(*table->cells));
    table->cells[table->count++] =
        truncate_cell(&table->pool, cell, table->cell_width_max ? table->cell_width_max : SIZE_MAX);
}

void text_table_end_row(struct text_table *table)
{
    while (table->count % table->columns)
        text_table_add(table, STYLE_PLAIN, span_from_string(""));
}

void text_table_printf(struct text_table *table, enum text_style style, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = mem_vprintf(format, values);
    va_end(values);
    text_table_add(table, style, span_from_string(text));
    free(text);
}

void text_table_add_count(struct text_table *table, int64_t count)
{
    text_table_printf(table, STYLE_NUMBER, "%lld", (long long)count);
}

void text_table_add_time(struct text_table *table, int64_t ms)
{
    struct buf text = {0};
    timestamp_format_instant(&text, timestamp_from_ticks(ms / 1000, 1));
    text_table_add(table, STYLE_PLAIN, buf_get_span(&text));
    buf_free(&text);
}

void text_table_add_header(struct text_table *table, const char *names)
{
    table->header_rows = 1;
    do {
        size_t len = strcspn(names, ",");
        text_table_add(table, STYLE_PLAIN, (struct span){names, len});
        names += len;
    } while (*names++);
    table->columns = table->count;
}

struct column_layout {
    size_t width;
    bool is_right_aligned;
};

/* Returns the layout of each column, which the caller frees, and sets `line_width`. */
static struct column_layout *measure_columns(const struct text_table *table, size_t *line_width)
{
    struct column_layout *layouts = mem_new((table->columns + 1) * sizeof(*layouts));
    for (size_t i = 0; i < table->count; i++) {
        struct column_layout *layout = &layouts[i % table->columns];
        layout->width = MAX(layout->width, table->cells[i].width);
        layout->is_right_aligned |= table->cells[i].style == STYLE_NUMBER;
    }
    *line_width = 0;
    for (size_t i = 0; i < table->columns; i++)
        *line_width += layouts[i].width + (i ? COLUMN_GAP : 0);
    return layouts;
}

bool text_table_fits(const struct text_table *table)
{
    size_t line_width = 0;
    free(measure_columns(table, &line_width));
    return !table->width_max || line_width <= table->width_max;
}

bool text_table_is_column_empty(const struct text_table *table, size_t column)
{
    for (size_t i = table->header_rows * table->columns + column; i < table->count; i += table->columns) {
        if (*table->cells[i].text && strcmp(table->cells[i].text, "0") != 0)
            return false;
    }
    return true;
}

void text_table_remove_column(struct text_table *table, size_t column)
{
    size_t count = 0;
    for (size_t i = 0; i < table->count; i++) {
        if (i % table->columns != column)
            table->cells[count++] = table->cells[i];
    }
    table->count = count;
    table->columns--;
}

static void narrow_columns(const struct text_table *table, struct column_layout *layouts, size_t line_width)
{
    for (; table->width_max && line_width > table->width_max; line_width--) {
        struct column_layout *widest = NULL;
        for (size_t i = 0; i < table->columns; i++) {
            if (!layouts[i].is_right_aligned && layouts[i].width > (widest ? widest->width : TRUNCATED_WIDTH_MIN))
                widest = &layouts[i];
        }
        if (!widest)
            return;
        widest->width--;
    }
}

static void write_text_row(struct buf *out, struct text_table *table, const struct column_layout *layouts, size_t start)
{
    static const char *const colors[] = {[STYLE_FAINT] = "2", [STYLE_GOOD] = "32", [STYLE_BAD] = "31"};
    bool has_color = log_has_color(STDOUT_FILENO);
    int pending_spaces = 0; /* written only before text, so that no line ends in spaces */
    for (size_t i = 0; i < table->columns; i++) {
        struct text_cell cell = truncate_cell(&table->pool, table->cells[start + i], layouts[i].width);
        const char *color = table->header_rows && !start ? "1" : colors[cell.style];
        int padding = (int)(layouts[i].width - cell.width);
        pending_spaces += layouts[i].is_right_aligned ? padding : 0;
        if (*cell.text && has_color && color)
            buf_printf(out, "%*s\033[%sm%s\033[0m", pending_spaces, "", color, cell.text);
        else if (*cell.text)
            buf_printf(out, "%*s%s", pending_spaces, "", cell.text);
        pending_spaces = (*cell.text ? 0 : pending_spaces) + (layouts[i].is_right_aligned ? 0 : padding) + COLUMN_GAP;
    }
    buf_append_char(out, '\n');
}

static void write_markdown_row(struct buf *out, struct text_table *table, const struct column_layout *layouts,
                               size_t start)
{
    for (size_t i = 0; i < table->columns; i++) {
        const struct text_cell *cell = &table->cells[start + i];
        int padding = (int)(layouts[i].width - cell->width);
        buf_printf(out, "| %*s%s%*s ", layouts[i].is_right_aligned ? padding : 0, "", cell->text,
                   layouts[i].is_right_aligned ? 0 : padding, "");
    }
    buf_append_text(out, "|\n");
    for (size_t i = 0; !start && i < table->columns; i++) {
        buf_append_char(out, '|');
        memset(buf_reserve(out, layouts[i].width + 1), '-', layouts[i].width + 1);
        out->len += layouts[i].width + 1;
        buf_append_char(out, layouts[i].is_right_aligned ? ':' : '-');
    }
    buf_append_text(out, start ? "" : "|\n");
}

void text_table_finish(struct text_table *table, struct buf *out)
{
    size_t line_width = 0;
    struct column_layout *layouts = measure_columns(table, &line_width);
    if (!table->is_markdown)
        narrow_columns(table, layouts, line_width);
    for (size_t start = 0; start < table->count; start += table->columns)
        (table->is_markdown ? write_markdown_row : write_text_row)(out, table, layouts, start);
    free(layouts);
    text_table_free(table);
}

void text_table_free(struct text_table *table)
{
    free(table->cells);
    pool_free(&table->pool);
    *table = (struct text_table){0};
}

size_t get_output_width(void)
{
    struct winsize size = {0};
    int64_t columns = 0;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col)
        return size.ws_col;
    return text_to_int(span_from_string(getenv("COLUMNS")), &columns) && columns > 0 ? (size_t)columns : 0;
}

struct text_table *text_table_add_label(struct text_table *table, const char *name)
{
    text_table_add(table, STYLE_FAINT, span_from_string(name));
    return table;
}
