#!/usr/bin/env bash
# Checks that includes follow scripts/layers and, given a build directory, that no source files call each other in a cycle.
#   check-structure.sh [BUILD_DIRECTORY]
set -euo pipefail
cd "$(dirname "$0")/.."

check_includes() {
    grep -rn --include='*.[ch]' '^#include ".*/' base spool drivers runner | awk '
        function has_prefix(text, prefix) { return index(text, prefix) == 1 }
        FILENAME == "scripts/layers" { if (!/^#/) allowed[$1] = $0 " base/"; next }
        {
            split($0, parts, /[:"]/)
            is_allowed = 0
            for (layer in allowed) {
                prefix_count = has_prefix(parts[1], layer) ? split(allowed[layer], prefixes, " ") : 0
                for (i = 1; i <= prefix_count; i++) is_allowed += has_prefix(parts[4], prefixes[i])
            }
            if (!is_allowed) { print parts[1] ":" parts[2] ": scripts/layers does not allow including " parts[4]; status = 1 }
        }
        END { exit status }' scripts/layers -
}

# Only call relocations count, so a table of function pointers makes no cycle.
check_call_cycles() {
    find base spool drivers runner -name '*.c' ! -path runner/main.c -printf '%p.o\n' |
        (cd "$1/CMakeFiles/core.dir" && xargs objdump --syms --reloc) | awk '
        /file format/ { file = $1; sub(/\.o:$/, "", file) }
        $2 == "g" && $3 == "F" { definer[$NF] = file }
        $2 ~ /^R_(X86_64_PLT32|AARCH64_(CALL|JUMP)26)$/ { sub(/[-+]0x.*/, "", $3); calls[file, $3] }
        END { for (call in calls) { split(call, pair, SUBSEP); if (pair[2] in definer) print pair[1], definer[pair[2]] } }' |
        tsort >/dev/null
}

status=0
check_includes || status=1
((!$#)) || check_call_cycles "$1" || { echo "The files above call each other in a cycle." >&2 && status=1; }
exit $status
