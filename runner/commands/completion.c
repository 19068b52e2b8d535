#include "base/text.h"
#include "runner/commands/command.h"

static bool has_value_name(const struct flag *flag, const char *value)
{
    return flag->value && strcmp(flag->value, value) == 0;
}

static void add_command_names(struct buf *out)
{
    for (const struct command *command = commands; command->name; command++)
        buf_printf(out, "%s%s", command == commands ? "" : " ", command->name);
}

/* The words that a command's operand can be, where those are known. */
static void add_operand_words(struct buf *out, const struct command *command)
{
    if (command->run == command_help)
        add_command_names(out);
    if (command->run == command_completion)
        buf_append_text(out, "bash zsh");
}

static void write_bash_script(struct buf *out)
{
    buf_append_text(out, "_spillway() {\n"
                         "    local word=${COMP_WORDS[COMP_CWORD]} flags='' words=''\n"
                         "    COMPREPLY=()\n"
                         "    case ${COMP_WORDS[COMP_CWORD - 1]} in\n");
    for (size_t i = 0; i < FLAG_COUNT; i++) {
        if (flags[i].value)
            buf_printf(out, "    --%s) %sreturn ;;\n", flags[i].name,
                       has_value_name(&flags[i], "DIR") ? "compopt -o dirnames +o default; " : "");
    }
    buf_append_text(out, "    esac\n    case ${COMP_WORDS[1]} in\n");
    for (const struct command *command = commands; command->name; command++) {
        buf_printf(out, "    %s) flags='", command->name);
        for (size_t i = 0; i < FLAG_COUNT; i++) {
            if (command_accepts_flag(command, i))
                buf_printf(out, " --%s", flags[i].name);
        }
        buf_append_text(out, "' words='");
        add_operand_words(out, command);
        buf_append_text(out, "' ;;\n");
    }
    buf_append_text(out, "    esac\n    ((COMP_CWORD > 1)) || words='");
    add_command_names(out);
    buf_append_text(out, "'\n"
                         "    [[ $word != -* ]] || words=$flags\n"
                         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
                         "}\n"
                         "complete -o default -F _spillway spillway\n");
}

static void write_zsh_script(struct buf *out)
{
    buf_append_text(out, "#compdef spillway\n\nif ((CURRENT == 2)); then\n    local -a names=(\n");
    for (const struct command *command = commands; command->name; command++) {
        buf_printf(out, "        '%s:", command->name);
        text_replace(out, span_from_string(command->summary), "'", "'\\''");
        buf_append_text(out, "'\n");
    }
    buf_append_text(
        out, "    )\n    _describe command names\n    return\nfi\n\nshift words\n((CURRENT--))\ncase $words[1] in\n");
    for (const struct command *command = commands; command->name; command++) {
        buf_printf(out, "%s)\n    _arguments", command->name);
        for (size_t i = 0; i < FLAG_COUNT; i++) {
            const struct flag *flag = &flags[i];
            if (!command_accepts_flag(command, i))
                continue;
            buf_printf(out, " \\\n        '--%s[%s]", flag->name, flag->help);
            if (flag->value)
                buf_printf(out, ":%s:%s", flag->value,
                           has_value_name(flag, "DIR")    ? "_files -/"
                           : has_value_name(flag, "FILE") ? "_files"
                                                          : " ");
            buf_append_char(out, '\'');
        }
        if (strstr(command->operands, "MODEL")) {
            buf_append_text(out, " '*:model:_files'");
        } else {
            buf_append_text(out, " '*:argument:(");
            add_operand_words(out, command);
            buf_append_text(out, ")'");
        }
        buf_append_text(out, "\n    ;;\n");
    }
    buf_append_text(out, "esac\n");
}

struct error *command_completion(struct invocation *invocation)
{
    const char *shell = invocation->operands[0];
    if (strcmp(shell, "bash") == 0)
        write_bash_script(&invocation->out);
    else if (strcmp(shell, "zsh") == 0)
        write_zsh_script(&invocation->out);
    else
        return error_new(ERROR_USAGE, RETRY_NEVER, "name bash or zsh", "there is no completion for \"%s\"", shell);
    return NULL;
}
