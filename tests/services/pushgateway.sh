# shellcheck shell=bash disable=SC2034
# Prometheus's Pushgateway, which keeps what it is sent in memory.
packages=prometheus-pushgateway

service_start() {
    local port
    port=$(find_free_port)
    export_service_variable TEST_PUSHGATEWAY_URL "http://127.0.0.1:$port"
    start_daemon prometheus-pushgateway "--web.listen-address=127.0.0.1:$port" --persistence.file=
    wait_until is_port_open "$port"
}
