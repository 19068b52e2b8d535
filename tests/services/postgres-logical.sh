# shellcheck shell=bash disable=SC2034,SC2154
# The postgres service with logical decoding. It sets the same variables.
# shellcheck source=tests/services/postgres.sh
. "$root/tests/services/postgres.sh"
postgres_settings=(wal_level=logical max_slot_wal_keep_size=10GB)
