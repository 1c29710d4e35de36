"""Tables: delimited text, Parquet and workbooks."""
