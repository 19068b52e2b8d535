#!/usr/bin/env bash
# Checks C with clang-format, clang-tidy and check-structure.sh, shell scripts with shellcheck, and Python with flake8.
#   lint.sh [--format] [FILE...]      every file by default; --format rewrites the C files and checks nothing
set -euo pipefail
cd "$(dirname "$0")/.."

format=false
[ "${1-}" != --format ] || { format=true && shift; }
scripts/setup.sh scripts/packages/lint
files=("$@")
(($#)) || mapfile -t files < <(git ls-files --cached --others --exclude-standard)

sources=() headers=() scripts=() python_files=()
for file in "${files[@]}"; do
    [ -f "$file" ] || continue
    case $file in
    *.c) sources+=("$file") ;;
    *.h) headers+=("$file") ;;
    *.py) python_files+=("$file") ;;
    *.sh | *.bash | .ci/run) scripts+=("$file") ;;
    esac
done

print_lines() { printf '%s\n' "$@" | sed '/^$/d'; }

if $format; then
    print_lines "${sources[@]}" "${headers[@]}" | xargs -r clang-format -i
    exit
fi

status=0
print_lines "${sources[@]}" "${headers[@]}" | xargs -r clang-format --dry-run --Werror || status=1
print_lines "${scripts[@]}" | xargs -r shellcheck || status=1
print_lines "${python_files[@]}" | xargs -r flake8 --max-line-length 120 || status=1
if ((${#sources[@]})); then
    scripts/setup.sh scripts/packages/test
    scripts/build.sh build/lint -DCMAKE_BUILD_TYPE=None -DSPILLWAY_TESTS=ON core
    scripts/check-structure.sh build/lint || status=1
    print_lines "${sources[@]}" | xargs -P "$(nproc)" -n 4 clang-tidy -p build/lint --quiet 2>&1 |
        sed '/^[0-9]* warnings* generated/d' || status=1
fi
exit $status
