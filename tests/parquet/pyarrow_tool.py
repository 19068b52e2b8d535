"""Writes Parquet files with pyarrow, and compares files as pyarrow reads them with Spillway's JSON.

generate DIRECTORY           writes the same rows with every encoding, codec and page version
compare PARQUET NDJSON ...   fails unless each NDJSON file has the rows of the Parquet file before it
"""

import base64
import datetime
import decimal
import json
import math
import random
import struct
import sys
import uuid
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

ROW_COUNT = 700
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
EPOCH = datetime.datetime(1970, 1, 1)


def format_ticks(ticks: int, unit: str) -> str:
    seconds, fraction = divmod(ticks, TICKS_PER_SECOND[unit])
    nanoseconds = fraction * 10**9 // TICKS_PER_SECOND[unit]
    return (EPOCH + datetime.timedelta(seconds=seconds)).isoformat() + f".{nanoseconds:09}".rstrip("0").rstrip(".")


def format_key(key: Any) -> str:
    return key if isinstance(key, str) else json.dumps(key)


def convert_scalar(scalar: pa.Scalar) -> Any:
    """Applies the table of values in docs/sources.md."""
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if pa.types.is_map(kind):
        return {format_key(convert_scalar(entry[0])): convert_scalar(entry[1]) for entry in scalar.values}
    if pa.types.is_list(kind):
        return [convert_scalar(element) for element in scalar.values]
    if pa.types.is_struct(kind):
        return {name: convert_scalar(field) for name, field in scalar.items()}
    if pa.types.is_timestamp(kind):
        return format_ticks(scalar.value, kind.unit) + ("Z" if kind.tz else "")
    if pa.types.is_time(kind):
        return format_ticks(scalar.value, kind.unit).partition("T")[2]
    value = scalar.as_py()
    if isinstance(kind, pa.JsonType):
        return json.loads(value)
    if pa.types.is_floating(kind) and not math.isfinite(value):
        return json.dumps(value)
    if pa.types.is_float32(kind):
        shortened = (float(f"{value:.{digits}g}") for digits in range(1, 10))
        return next(short for short in shortened if struct.pack("f", short) == struct.pack("f", value))
    if isinstance(value, decimal.Decimal):
        return f"{value:f}"
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, (datetime.date, uuid.UUID)) or kind in (pa.int64(), pa.uint64()):
        return str(value)
    return value


def compare_files(parquet_path: str, ndjson_path: str) -> None:
    table = pq.ParquetFile(parquet_path, page_checksum_verification=True, arrow_extensions_enabled=True).read()
    with open(ndjson_path, encoding="utf-8", newline="\n") as lines:
        rows = [json.loads(line) for line in lines]
    if len(rows) != table.num_rows:
        sys.exit(f"{parquet_path}: {len(rows)} rows, expected {table.num_rows}")
    if rows and list(rows[0]) != table.column_names:
        sys.exit(f"{parquet_path}: columns {list(rows[0])}, expected {table.column_names}")
    for name, column in zip(table.column_names, table.columns):
        for index, scalar in enumerate(column):
            actual, expected = rows[index][name], convert_scalar(scalar)
            if actual != expected or isinstance(actual, bool) != isinstance(expected, bool):
                sys.exit(f"{parquet_path}: row {index} of {name} is {actual!r}, expected {expected!r}")


def build_table() -> pa.Table:
    generator = random.Random(18)

    def make_integer(bits: int) -> int:
        return generator.getrandbits(generator.randint(1, bits - 1)) * generator.choice((1, -1))

    def make_decimal(bits: int, scale: int) -> decimal.Decimal:
        return decimal.Decimal(f"{make_integer(bits)}e-{scale}")

    def make_text() -> str:
        return "".join(generator.choices(["a", "ab", '"', "\n", "\u00e9", "\U0001f600"], k=generator.randint(0, 6)))

    def make_nullable(make_value: Callable[[], Any]) -> Any:
        return make_value() if generator.random() < 0.85 else None

    def make_list(make_value: Callable[[], Any]) -> list[Any]:
        return [make_nullable(make_value) for _ in range(generator.randint(0, 3))]

    def make_record() -> dict[str, Any]:
        return {"name": make_nullable(make_text), "scores": make_nullable(lambda: make_list(generator.random))}

    record = pa.struct([("name", pa.string()), ("scores", pa.list_(pa.float64()))])
    columns: dict[str, tuple[pa.DataType, Callable[[], Any]]] = {
        "boolean": (pa.bool_(), lambda: generator.random() < 0.5),
        "int8": (pa.int8(), lambda: make_integer(8)),
        "int32": (pa.int32(), lambda: make_integer(32)),
        "int64": (pa.int64(), lambda: make_integer(64)),
        "uint32": (pa.uint32(), lambda: generator.getrandbits(32)),
        "uint64": (pa.uint64(), lambda: generator.getrandbits(64)),
        "float32": (pa.float32(), generator.random),
        "float64": (pa.float64(), lambda: generator.choice((generator.random(), math.nan, -math.inf, 1e300))),
        "text": (pa.string(), make_text),
        "binary": (pa.binary(), lambda: generator.randbytes(generator.randint(0, 9))),
        "fixed": (pa.binary(3), lambda: generator.randbytes(3)),
        "uuid": (pa.uuid(), lambda: generator.randbytes(16)),
        "json": (pa.json_(), lambda: json.dumps({"key": make_text()})),
        "decimal9": (pa.decimal128(9, 2), lambda: make_decimal(29, 2)),
        "decimal18": (pa.decimal128(18, 18), lambda: make_decimal(59, 18)),
        "decimal38": (pa.decimal128(38, 30), lambda: make_decimal(126, 30)),
        "decimal76": (pa.decimal256(76, 0), lambda: make_decimal(252, 0)),
        "date": (pa.date32(), lambda: make_integer(19)),
        "time_ms": (pa.time32("ms"), lambda: generator.randrange(86400 * 10**3)),
        "time_ns": (pa.time64("ns"), lambda: generator.randrange(86400 * 10**9)),
        "timestamp_ms": (pa.timestamp("ms"), lambda: make_integer(43)),
        "timestamp_ns": (pa.timestamp("ns"), lambda: make_integer(62)),
        "instant": (pa.timestamp("us", "UTC"), lambda: make_integer(53)),
        "list": (pa.list_(pa.int64()), lambda: make_list(lambda: make_integer(64))),
        "matrix": (pa.list_(pa.list_(pa.string())), lambda: make_list(lambda: make_list(make_text))),
        "record": (record, make_record),
        "records": (pa.list_(record), lambda: make_list(make_record)),
        "map": (pa.map_(pa.int32(), record), lambda: list(enumerate(make_list(make_record)))),
        "nothing": (pa.null(), lambda: None),
    }
    table = pa.table(
        {
            name: pa.array([make_nullable(make_value) for _ in range(ROW_COUNT)], kind)
            for name, (kind, make_value) in columns.items()
        }
    )
    return table.append_column(pa.field("required", pa.int32(), False), pa.array(range(ROW_COUNT), pa.int32()))


def generate_files(directory: str) -> None:
    table = build_table()
    delta = dict.fromkeys(("int32", "int64", "uint64", "date", "instant", "list.list.element"), "DELTA_BINARY_PACKED")
    delta |= {"text": "DELTA_BYTE_ARRAY", "fixed": "DELTA_BYTE_ARRAY", "binary": "DELTA_LENGTH_BYTE_ARRAY"}
    split = dict.fromkeys(("float32", "float64", "int32", "int64", "fixed", "decimal38"), "BYTE_STREAM_SPLIT")
    variants: dict[str, dict[str, Any]] = {
        "dictionary": {"compression": "snappy", "write_page_checksum": True},
        "dictionary-overflow": {"compression": "gzip", "dictionary_pagesize_limit": 256, "data_page_version": "2.0"},
        "plain": {"compression": "none", "use_dictionary": False, "store_decimal_as_integer": True},
        "delta": {"compression": "zstd", "use_dictionary": False, "column_encoding": delta, "data_page_version": "2.0"},
        "split": {"compression": "lz4", "use_dictionary": False, "column_encoding": split},
        "int96": {"use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False},
    }
    for name, options in variants.items():
        sizes = {"row_group_size": 400, "data_page_size": 1024, "write_batch_size": 64, "store_schema": False}
        pq.write_table(table, f"{directory}/{name}.parquet", **sizes, **options)
    pq.write_table(table.slice(0, 0), f"{directory}/empty.parquet")


def main(command: str, *paths: str) -> None:
    if command == "generate":
        generate_files(paths[0])
    else:
        for parquet_path, ndjson_path in zip(paths[::2], paths[1::2], strict=True):
            compare_files(parquet_path, ndjson_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
