# SPDX-License-Identifier: MIT
"""Convert JSON lines to Parquet as data sets are published: Snappy, 1,000 rows in a group."""

import sys

import pyarrow.json
import pyarrow.parquet

if __name__ == "__main__":
    pyarrow.parquet.write_table(pyarrow.json.read_json(sys.argv[1]), sys.argv[2], 1000)
