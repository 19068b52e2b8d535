// Peer: the ClickHouse engine (npm package chdb) writing a PostgreSQL table to a snappy Parquet file, or reading such a
// file into one streamed POST. No batches, no state.
// node clickhouse-parquet.js export PATH POSTGRES_URL TABLE
// node clickhouse-parquet.js send PATH SINK_URL
const chdb = require("chdb");
const [command, path, url, table] = process.argv.slice(2);
if (command === "send") {
  chdb.query(`INSERT INTO FUNCTION url('${url}', JSONEachRow) SELECT * FROM file('${path}', Parquet)`);
} else {
  const { host, pathname, username, password } = new URL(url);
  chdb.query(`INSERT INTO FUNCTION file('${path}', Parquet)
              SELECT * FROM postgresql('${host}', '${pathname.slice(1)}', '${table}', '${username}', '${password}')
              SETTINGS engine_file_truncate_on_insert = 1, output_format_parquet_compression_method = 'snappy'`);
}
