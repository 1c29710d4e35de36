"""Tables as people and spreadsheets save them give the clean file's result, or name the cause."""

import csv
import gzip
import io
import json
import re
import tempfile
from datetime import date, datetime

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slowwave.core.errors import InputError
from slowwave.data import records as limits
from slowwave.data.readers.files import load_data_set, read
from slowwave.data.readers.frames import frame_records
from slowwave.data.readers.table import delimited, plain_blocks, text_file
from slowwave.data.readers.table.rows import body_columns
from slowwave.data.records import Coded, Options
from slowwave.data.spelling import is_missing

CLEAN = "size,weight,colour,label\n1.5,1200,red,007\n-2.25,15300,grün,b\n,980,red,007\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
NUMBERS = [[1.5, 1200], [-2.25, 15300], [np.nan, 980]]
ROWS = [
    ["size", "weight", "colour", "label"],
    [1.5, 1200, "red", "007"],
    [-2.25, 15300, "grün", "b"],
    [None, 980, "red", "007"],
]


@pytest.fixture
def save(tmp_path):
    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def texts(column):
    return [column.values[code] if code >= 0 else None for code in column.codes]


def assert_clean(records):
    np.testing.assert_array_equal(records.numbers, NUMBERS)
    assert [texts(column) for column in records.categories] == [["red", "grün", "red"]]
    assert texts(records.labels) == ["007", "b", "007"]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1200", "1.200").replace("15300", "15.300"),
    "thousands spaces": SEMICOLONS.replace("15300", "15\u00a0300,00 €"),
    "thousands commas": CLEAN.replace("1200", '"1,200"').replace("15300", '"$15,300.00"'),
    "percent and minus": CLEAN.replace("1.5", "150%").replace("-", "\u2212"),
    "missing word": CLEAN.replace("\n,", "\nN/A,"),
    "byte-order mark": "\ufeff" + CLEAN,
    "mark and quotes": "\ufeff" + CLEAN.replace("size", '"size"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "blank rows": "\n" + CLEAN.replace("b\n", "b\n\n,,,\n  \n") + ",,,\n\n",
    "title": "Samples, spring\n\n" + SEMICOLONS,
    "padded title": "Samples;;;\nExported;2024;;\n;;;\n" + SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "index column": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "two files joined": CLEAN.replace("b\n", "b\nsize,weight,colour,label\n"),
    "row names as R writes them": "size,weight,colour,label\n"
    + "".join(f'"{n}",{line}\n' for n, line in enumerate(CLEAN.splitlines()[1:])),
    "quotes after spaces": CLEAN.replace(",red", ', "red"'),
    "old Macintosh line ends": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("form", SAME)
def test_a_saved_form_gives_the_clean_result(save, form):
    records = read(save(SAME[form]))
    assert records.layout.columns == ["size", "weight", "colour"]
    assert_clean(records)


REFUSED = {
    "": "is empty",
    " \n,,\n": "is empty",
    "a,label\n": "a header and no rows",
    "a,b,label\n1,2,x\n3,y\n5,6,z\n": r"data row 2 has too few cells: 3 \| y",
    "a,b,label\n1,2,x\n3,4,5,y\n5,6,z\n7,8,z\n": "data row 2 has a cell under no column name",
    "a,b,label\n1,2,x\n3,4,5,y\n5,6,7,z\n7,8,9,z\n": "header|no column name",
    "a,label\n1,x\nlots,y\n3,x\n": "data row 2, column 'a': 'lots' is not a finite number",
    "a,label\n1,x\n1e999,y\n": "'1e999' is not a finite number",
    "a,label\n1,x\n1_0,y\n3,x\n": "'1_0' is not",
    "a,label\n1 kg,x\n2 kg,y\n": "'1 kg' is not",
    "a,label\n1kg,x\n2kg,y\n": "'1kg' is not",
    "a;b;label\n1,5;2,5;x\n2,5;3.5;y\n": "'3.5' is not a finite number with a decimal comma",
    "a;label\n1.234;x\n5;y\n": "'1.234' could set off decimals or thousands",
    'a,label\n"1,234",x\n5,y\n': "'1,234' could set off decimals or thousands",
    "label,a\nx,1\ny,2\nTotal,3\n": "row of totals",
    'a,b,label\n1,2,x\n3,"4,y\n5,6,x\n7,8",y\n9,1,x\n': "line 3: a stray quote",
    "day,label\n01/02/2025,x\n03/04/2025,y\n": "'01/02/2025'. Pass --dates dmy or --dates mdy",
    "day,label\n"
    + "13/02/2025,x\n14/02/2025,x\n" * 10
    + "02/14/2025,y\n": "row 21.*is not a date or a time",
    "a,A ,a,label\n1,2,3,x\n": "3 columns named 'a'",
    "a,b\n1,2\n3,4\n": "name the column of classes with --label",
    'a,b,label\n1,2,"x\n3,4,y\n': "quote",
    "label\nx\ny\n": "no column to learn from",
}


@pytest.mark.parametrize("content", REFUSED)
def test_a_faulty_table_names_the_file_and_the_cause(save, content):
    with pytest.raises(InputError, match=REFUSED[content]) as caught:
        read(save(content))
    assert "data.csv" in str(caught.value)


@pytest.mark.parametrize(("mark", "value"), [(".", 1.234), (",", 1234)])
def test_an_option_settles_an_ambiguous_mark(save, mark, value):
    records = read(save("a;label\n1.234;x\n5;y\n"), Options(decimal=mark))
    assert records.numbers.ravel().tolist() == [value, 5]


def test_labels_do_not_vote_on_the_decimal_mark(save):
    records = read(save("a;label\n1,5;1.10\n2,250;1.1\n3;1.10\n"))
    assert records.numbers.ravel().tolist() == [1.5, 2.25, 3]
    assert texts(records.labels) == ["1.10", "1.1", "1.10"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(save, encoding):
    path = save(CLEAN.encode(encoding))
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        read(path)
    assert_clean(read(path, Options(encoding=encoding)))


def test_a_name_is_not_a_pattern(save):
    save("a,label\n9,z\n", "data1.csv")
    assert_clean(read(save(CLEAN, "data[1].csv")))


def test_compressed_text(save):
    packed = gzip.compress(CLEAN.encode())
    assert_clean(read(save(packed, "data.csv.gz")))
    with pytest.raises(InputError, match="truncated"):
        read(save(packed[:-12], "data.csv.gz"))


def test_later_files_are_matched_by_name(save):
    layout = read(save(CLEAN)).layout
    later = (
        "LABEL;notes; Colour ;Weight;size\n007;;red;1200;1,5\nb;x;grün;15300;-2,25\n007;;red;980;"
    )
    records = read(save(later), layout=layout)
    assert_clean(records)
    assert list(records.unused_columns) == ["notes"]
    with pytest.raises(InputError, match="has no column 'weight'"):
        read(save("size,colour\n1,red\n"), layout=layout, labelled=False)


def test_a_row_whose_cells_are_all_marked_missing_is_kept(save):
    layout = read(save("a,b,label\n1,2,x\n")).layout
    records = read(save("a,b\nNA,NA\n1,2\n"), layout=layout, labelled=False)
    np.testing.assert_array_equal(records.numbers, [[np.nan, np.nan], [1, 2]])


def test_columns_that_name_rows_are_left_out(save):
    rows = "".join(f"{n},person {n},{n / 7},{n % 3},{'xy'[n > 9]}\n" for n in range(20))
    path = save("id,name,index,zone,label\n" + rows)
    records = read(path, Options(categorical=("Zone",)))
    assert (records.layout.numeric, records.layout.categorical) == (["index"], ["zone"])
    assert records.unused_columns == {"id": "identifier", "name": "identifier"}
    assert read(path, Options(ignore=("zone",))).layout.columns == ["index"]
    with pytest.raises(InputError, match="first lesson"):
        read(path, Options(ignore=("zone",)), records.layout)


def test_numbers_may_name_columns(save):
    layout = read(save("400,410,kind\n1,2,x\n3,4,y\n")).layout
    unlabelled = read(save("Spectra,May\n410,400\n2,1\n"), layout=layout, labelled=False)
    assert unlabelled.numbers.tolist() == [[1, 2]]
    assert read(save("0,1,2\n5,6,1\n7,8,0\n"), Options(label="2")).layout.columns == ["0", "1"]


def test_odd_text_stays_as_typed(save):
    labels = ["NA", "#1", "it's", 'a "b", c', "two\nlines", "1.0", "x'); --"]
    rows = "".join('1,"{}"\n'.format(label.replace('"', '""')) for label in labels)
    assert texts(read(save("it's,label\n" + rows)).labels) == labels


def test_a_fault_far_down_is_found(save):
    rows = ["1.5,x"] * 150_000
    rows[140_000] = "oops,x"
    with pytest.raises(InputError, match="data row 140001, column 'a': 'oops'"):
        read(save("a,label\n" + "\n".join(rows)))


def test_rows_keep_their_order_in_a_long_file(save):
    records = read(save("a,b,label\n" + "".join(f"{n},-{n},c{n % 7}\n" for n in range(150_000))))
    order = np.arange(150_000)
    np.testing.assert_array_equal(records.numbers, np.column_stack([order, -order]))
    np.testing.assert_array_equal(records.labels.codes, order % 7)


@settings(max_examples=10)
@given(
    values=st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_numbers_survive_any_style(tmp_path_factory, values, marks):
    cells = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in values]
    path = tmp_path_factory.mktemp("styles") / "data.csv"
    path.write_text("a;label\n" + "".join(f"{cell};x\n" for cell in cells))
    assert read(path).numbers.ravel().tolist() == [value / 100 for value in values]


def test_workbook(tmp_path):
    rows = [["Samples"], [], *([None, *row] for row in ROWS)]
    path = workbook(tmp_path / "a.xlsx", notes=[["Read me"], ["first"]], data=rows)
    assert_clean(read(path))
    book = openpyxl.load_workbook(path)
    book["data"]["E4"], book["data"]["E4"].number_format = 7, "000"
    book.save(path)
    assert_clean(read(path))


def test_numbers_that_a_workbook_stores_as_text(tmp_path):
    for typed in (["1,5", "-2,25", None], ["\uff11\uff0e\uff15", "\uff0d\uff12.25", None]):
        rows = [[cell, *row[1:]] for cell, row in zip(["size", *typed], ROWS, strict=True)]
        assert_clean(read(workbook(tmp_path / "a.xlsx", data=rows)))


def test_workbook_faults(tmp_path, save):
    path = workbook(tmp_path / "a.xlsx", old=ROWS[:2], new=ROWS)
    with pytest.raises(InputError, match="old, new: pick with --sheet"):
        read(path)
    assert_clean(read(path, Options(sheet="new")))
    with pytest.raises(InputError, match="cell A5: the formula's result is not stored"):
        read(workbook(path, data=[*ROWS, ["=A2*2", 1, "red", "b"]]))
    with pytest.raises(InputError, match="not a workbook"):
        read(save(CLEAN, "b.xlsx"))


def test_parquet(tmp_path, save):
    path = tmp_path / "a.parquet"
    duckdb.read_csv(str(save(CLEAN))).write_parquet(str(path))
    assert_clean(read(path))
    layout = read(path).layout
    duckdb.sql("SELECT NULL AS size, NULL AS weight, NULL AS colour").write_parquet(str(path))
    assert np.isnan(read(path, layout=layout, labelled=False).numbers).tolist() == [[True, True]]
    with pytest.raises(InputError, match=r"b\.parquet cannot be read"):
        read(save(path.read_bytes()[:-20], "b.parquet"))


def test_parquet_numbers_of_any_type(tmp_path):
    path = tmp_path / "a.parquet"

    def written(rows):
        duckdb.sql(f"FROM (VALUES {rows}) AS t(a, b, c, label)").write_parquet(str(path))
        return read(path).numbers

    rows = "(1::TINYINT, 2.25, 0.5::FLOAT, 'x'), (NULL, -1.50, {}, 'y')"
    np.testing.assert_array_equal(written(rows.format(3)), [[1, 2.25, 0.5], [np.nan, -1.5, 3]])
    assert written("(1, '2.5', 3, 'x'), (4, '', 6, 'y')")[0].tolist() == [1, 2.5, 3]
    with pytest.raises(InputError, match="row 2, column 'c': 'inf' is not a finite"):
        written(rows.format("'inf'::FLOAT"))


def test_limits(save, monkeypatch):
    with pytest.raises(InputError, match="1,001 classes, and the limit is 1,000"):
        load_data_set(save("a,label\n" + "".join(f"1,{n}\n" for n in range(1001))))
    with pytest.raises(InputError, match="10,001 features, and the limit is 10,000"):
        read(save(("1," * 10_001 + "x\n") * 2))
    monkeypatch.setattr(limits, "MAX_VALUES", 8)
    with pytest.raises(InputError, match="9 values, and the limit is 8"):
        read(save(CLEAN))


def test_the_size_limit_counts_unpacked_bytes_and_refuses_early(save, monkeypatch):
    rows = "".join(f"{n % 997},{n % 13},x\n" for n in range(3_000_000))
    path = save(gzip.compress(f"a,b,label\n{rows}".encode(), 1), "big.csv.gz")
    monkeypatch.setattr(text_file, "MAX_BYTES", 10_000_000)
    assert path.stat().st_size < text_file.MAX_BYTES
    with pytest.raises(InputError, match="bytes or more unpacked, and the limit is 10,000,000"):
        read(path)


def test_no_copy_of_a_table_is_made(save, monkeypatch, tmp_path):
    book = workbook(tmp_path / "a.xlsx", data=ROWS)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert_clean(read(save(CLEAN)))
    assert_clean(read(book))


def test_a_file_without_a_header_is_read_by_position(save):
    body = CLEAN.partition("\n")[2]
    records = read(save(body))
    assert_clean(records)
    assert (records.layout.columns[0], records.layout.label) == ("column 1", "column 4")
    unlabelled = read(save("1.5,1200,blue\n"), layout=records.layout, labelled=False)
    assert unlabelled.numbers.tolist() == [[1.5, 1200]]
    with pytest.raises(InputError, match=r"has 2 columns\. The model reads them by position"):
        read(save("1.5,1200\n"), layout=records.layout, labelled=False)
    with pytest.raises(InputError, match="needs a header"):
        read(save(body), layout=read(save(CLEAN, "named.csv")).layout)


def test_a_label_in_front_and_a_first_row_that_looks_like_names(save):
    options = Options(label="column 1", no_header=True)
    records = read(save("x,1,2\ny,3,4.5\ny,5,6\n"), options)
    assert texts(records.labels) == ["x", "y", "y"]
    assert read(save("7,8\n"), layout=records.layout, labelled=False).numbers.tolist() == [[7, 8]]


def test_commas_in_cells_do_not_hide_semicolons(save):
    records = read(save("label;a;b;c\n" + "bolt, long;4,5;1,25;3,5\n" * 30))
    assert (texts(records.labels)[0], records.numbers[0].tolist()) == (
        "bolt, long",
        [4.5, 1.25, 3.5],
    )


def test_real_line_breaks_in_cells_are_no_stray_quotes(save):
    notes = ["Hello, John\nthanks", "one\ntwo, three\nfour", "a, b\nc, d"] * 4
    frame = pd.DataFrame({"note": notes, "label": ["x", "y"] * 6})
    for columns in (frame, frame[["label", "note"]]):
        assert texts(read(save(columns.to_csv(index=False))).categories[0]) == notes


def test_a_row_of_totals_is_refused_without_labels_too(save):
    layout = read(save("a,label\n1,x\n2,y\n")).layout
    with pytest.raises(InputError, match=r"data row 3, column 'item'.*totals"):
        read(save("item,a\nfirst,1\nsecond,2\nTotal,3\n"), layout=layout, labelled=False)


def test_rows_without_a_label_are_left_out(save):
    records = read(save("a,label\n1,x\n2,\n3,NA\n4,none\n5,?\n"))
    assert texts(records.with_labels().labels) == ["x", "none"]
    assert records.with_labels(known=["NA"]).numbers.ravel().tolist() == [1, 3, 4]


def test_json_lines(save):
    lines = [json.dumps({k: v for k, v in zip(ROWS[0], row, strict=True) if v}) for row in ROWS[1:]]
    assert_clean(read(save("\r\n\n".join(lines), "a.jsonl")))
    assert_clean(read(save(gzip.compress("\n".join(lines).encode()), "a.ndjson.gz")))
    assert read(save('{"a": {"b": 1}, "label": 2}', "a.jsonl")).layout.columns == ["a.b"]
    with pytest.raises(InputError, match="line 2 is not one whole JSON object"):
        read(save(lines[0] + "\n" + lines[1][:-1], "a.jsonl"))


def test_real_dates_in_workbooks_parquet_and_frames(save, tmp_path):
    times = [datetime(2025, 2, 1, 13, 30), datetime(1961, 12, 31), None]
    frame = pd.DataFrame({"when": times, "label": ["x", "y", "x"]})
    duckdb.from_df(frame).write_parquet(str(tmp_path / "a[1].parquet"))
    rows = [["when", "label"], [times[0], "x"], [date(1961, 12, 31), "y"], [None, "x"]]
    local = frame[["when"]].assign(when=frame["when"].dt.tz_localize("Asia/Tokyo"))
    for records in (
        read(save(frame.to_csv(index=False))),
        read(tmp_path / "a[1].parquet"),
        read(workbook(tmp_path / "a.xlsx", data=rows)),
        frame_records(frame[["when"]], None, Options()),
        frame_records(local, None, Options()),
    ):
        np.testing.assert_array_equal(records.dates, [[1738416600, -252547200, np.nan]])


def test_an_error_in_a_workbook_is_not_taken_for_an_empty_cell(tmp_path):
    with pytest.raises(InputError, match="data row 4, column 'size': '#DIV/0!' is not"):
        read(workbook(tmp_path / "a.xlsx", data=[*ROWS, ["#DIV/0!", 1, "red", "b"]]))


def outcome(path):
    try:
        records = read(path)
    except InputError as error:
        return re.sub(r"line \d+|below data row \d+", "", str(error))
    columns = [*records.categories, records.labels]
    return records.layout, np.nan_to_num(records.numbers, nan=-7).tolist(), [*map(texts, columns)]


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    "odd",
    [
        *("", ",,,", "a,b,c,label", "1,2,red", "1,2,red,", "1,2,red,x,", "1,2,red,x,9", "NA,,,007"),
        *('1,2,"r,ed"', '1,2,"two\nlines",x', '1,2,"red,x\n3,4,red,y\n5,6,red",x', "inf,2,red,x"),
        *("12%,$3,red,x", "TRUE,2,red,x", " 1 , 2 , red , x ", "1_0,2,red,x", '1,2,12" pipe,x'),
        *('"1","2e3","r""ed","x"', "1,2,\u00a0red,xé", "-,?,red,x", "1e,2,red,x", "\n\n", '"",,,'),
    ],
)
def test_compiled_code_reads_blocks_as_the_plain_reader_does(save, monkeypatch, separator, odd):
    rows = [f"{n / 8},{n % 5},{['red', 'blue'][n % 2]},{n % 3:03}" for n in range(400)]
    text = "\n".join(["a,b,c,label", *rows[:300], odd, *rows[300:]])
    path = save(text if separator == "," else text.replace(",", ";").replace(".", ","))
    expected, blocks = outcome(path), []
    for name in ("HEAD_CHARACTERS", "COMPILED_FROM", "CHARACTERS_PER_COLUMN"):
        monkeypatch.setattr(delimited, name, 1)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 700)
    original = plain_blocks.plain_columns
    monkeypatch.setattr(
        plain_blocks, "plain_columns", lambda *a: blocks.append(original(*a)) or blocks[-1]
    )
    assert outcome(path) == expected
    assert any(blocks)


CELLS = st.one_of(
    st.text('-+.e0159 "a,é', max_size=5),
    st.text('a ",', max_size=3).map(lambda text: '"{}"'.format(text.replace('"', '""'))),
    st.floats().map(str),
    st.integers(0, 10**20).map(str),
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=3), st.sets(st.integers(0, 1)))
def test_compiled_code_gives_the_cells_that_csv_does_or_declines(rows, as_typed):
    block = "\n".join(map(",".join, rows))
    found = plain_blocks.plain_columns(block, ",", ".", ["x", "y"], as_typed)
    if found is None:
        return
    cells = list(csv.reader(io.StringIO(block), skipinitialspace=True))
    for own, plain in zip(found, body_columns("", cells, ["x", "y"], as_typed, 0), strict=True):
        if isinstance(own, Coded):
            assert texts(own) == texts(plain)
        else:
            numbers = [np.nan if is_missing(cell or "") else float(cell) for cell in texts(plain)]
            np.testing.assert_allclose(own, numbers, rtol=1e-14)


def test_a_table_as_a_data_set(save):
    path = save("a,label\n" + "".join(f"{n},{[2, 10][n // 20]}\n" for n in range(40)))
    data = load_data_set(path)
    assert (data.class_names, data.shape, len(data.test.y)) == (("2", "10"), (1,), 10)
    assert data.train.x[data.train.y == 0].max() < data.test.x[data.test.y == 1].min()
    assert load_data_set(path, test=save("label,a\n10,30\n", "test.csv")).test.y.tolist() == [1]
    with pytest.raises(InputError, match="lacks: '3'"):
        load_data_set(path, test=save("label,a\n3,30\n", "test.csv"))
