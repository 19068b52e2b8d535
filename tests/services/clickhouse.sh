# shellcheck shell=bash disable=SC2034,SC2154
# ClickHouse 26 with its own HTTP interface. Debian's is too old and conda-forge has none, so the engine comes from
# its makers' npm package. `tester` may do anything; `reader` has readonly=1, `tuner` readonly=2, and `capped` a
# profile that cuts results short and limits its settings.
packages='build-essential curl'
stop_signal=KILL
version=26.7.3-stable.1

service_install() {
    local package
    package=@chdb/lib-linux-$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')-gnu
    prefix=$cache/clickhouse/$version
    library=$prefix/node_modules/$package
    command -v npm >/dev/null || "$root/scripts/setup.sh" npm 2>&3
    mkdir -p "$prefix"
    (
        flock 9
        [ ! -e "$prefix/installed" ] || exit 0
        echo "Installing $package from npm into $prefix" >&3
        npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$prefix" "$package@$version" >&2
        touch "$prefix/installed"
    ) 9>"$prefix/lock"
}

format_user() { echo "<$1><password>$TEST_CLICKHOUSE_PASSWORD</password><profile>$2</profile>${3-}</$1>"; }

service_start() {
    export_service_variable TEST_CLICKHOUSE_PORT "$(find_free_port)"
    export_service_variable TEST_CLICKHOUSE_USER tester
    export_service_variable TEST_CLICKHOUSE_PASSWORD ch-s3cret-f00d
    export_service_variable TEST_CLICKHOUSE_URL "http://tester:$TEST_CLICKHOUSE_PASSWORD@127.0.0.1:$TEST_CLICKHOUSE_PORT"
    cat >"$dir/config.xml" <<END
<clickhouse>
  <users_config>$dir/users.xml</users_config>
  <access_control_path>$dir/access</access_control_path>
</clickhouse>
END
    cat >"$dir/users.xml" <<END
<clickhouse>
  <profiles>
    <default/>
    <reader><readonly>1</readonly></reader>
    <tuner><readonly>2</readonly></tuner>
    <capped>
      <max_result_rows>10</max_result_rows><result_overflow_mode>break</result_overflow_mode>
      <max_block_size>10</max_block_size><max_execution_time>100</max_execution_time>
      <constraints><max_execution_time><max>100</max></max_execution_time></constraints>
    </capped>
    <locked><profile>capped</profile><readonly>1</readonly></locked>
  </profiles>
  <users>
    <default><password/><profile>default</profile></default>
    $(format_user tester default '<access_management>1</access_management>')
    $(format_user reader reader) $(format_user tuner tuner) $(format_user capped capped) $(format_user locked locked)
    $(format_user loader default '<grants><query>GRANT INSERT, ALTER DELETE, CREATE TEMPORARY TABLE ON *.*</query></grants>')
    $(format_user stranger default '<grants><query>GRANT SHOW ON *.*</query></grants>')
  </users>
</clickhouse>
END
    cc "$root/tests/services/clickhouse.c" -o "$dir/clickhouse" -L"$library" -lchdb -Wl,-rpath,"$library"
    # The listener lives as long as the last query runs.
    start_daemon env TZ=Asia/Kolkata "$dir/clickhouse" --config-file="$dir/config.xml" --path="$dir/data" \
        --listen_host=127.0.0.1 --http_port="$TEST_CLICKHOUSE_PORT" \
        --query 'SYSTEM START LISTEN HTTP; SELECT sum(sleep(3)) FROM system.numbers SETTINGS max_block_size = 1'
    wait_until curl -sf --noproxy '*' "$TEST_CLICKHOUSE_URL" -d 'SELECT 1'
}
