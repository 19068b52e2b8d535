// Peer: the ClickHouse engine (npm package chdb) reading a CSV file into one streamed POST. No batches, no state.
// node clickhouse-csv.js CSV_PATH SINK_URL
const chdb = require("chdb");
const [path, sinkUrl] = process.argv.slice(2);
chdb.query(`INSERT INTO FUNCTION url('${sinkUrl}', JSONEachRow) SELECT * FROM file('${path}', CSVWithNames)`);
