# shellcheck shell=bash disable=SC2034,SC2154
# One Meilisearch server, with a master key.
packages=curl
stop_signal=KILL

service_install() {
    install_conda_packages meilisearch meilisearch=1
}

service_start() {
    local port key=test-master-key-0123456789
    port=$(find_free_port)
    export_service_variable TEST_MEILISEARCH_URL "http://127.0.0.1:$port"
    export_service_variable TEST_MEILISEARCH_KEY "$key"
    start_daemon meilisearch --no-analytics --http-addr "127.0.0.1:$port" --master-key "$key" --log-level WARN \
        --db-path "$dir/data" --dump-dir "$dir/dumps" --snapshot-dir "$dir/snapshots" --max-indexing-memory 256Mb
    wait_until curl -sf --noproxy '*' "$TEST_MEILISEARCH_URL/health"
}
