import bz2
import gzip
import hashlib
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy.io.arff import loadarff

from statcmp import InputError, read_table
from statcmp.data.reading import as_written, files, typed_table, with_missing

CSV = b"age,bmi,y\n76,28.6,no\n57,,no\n44,23.3,yes\n"
HAVENS_EXAMPLE = Path("/usr/lib/R/site-library/haven/examples/iris.sas7bdat")


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda raw: zipped({"d/": b"", "d/t.csv": raw, "__MACOSX/d/._t.csv": b"x", "README.txt": b"x"}),
}


@pytest.mark.parametrize("packing", PACKERS)
def test_a_packed_table_reads_as_the_table(read, packing):
    packed, book = PACKERS[packing](CSV), io.BytesIO()
    table, source = typed_table(read(packed))
    assert table.equals(read(CSV))
    assert source.sha256 == hashlib.sha256(packed).hexdigest()
    table.to_excel(book, index=False)
    assert read(PACKERS[packing](book.getvalue())).equals(table)
    with pytest.raises(InputError, match="damaged"):
        read(packed[:-12])
    with pytest.raises(InputError, match="is empty"):
        read(PACKERS[packing](b""))


@pytest.mark.parametrize("packing", PACKERS)
def test_the_limit_applies_to_the_unpacked_size(read, monkeypatch, packing):
    monkeypatch.setattr(files, "MAX_BYTES", 5_000)
    with pytest.raises(InputError, match="unpacked, and the limit is 5,000"):
        read(PACKERS[packing](CSV + b"50,20,no\n" * 1_000))


def test_an_archive_of_two_tables_names_them(read):
    with pytest.raises(InputError, match=r"'train.csv', 'test.csv'"):
        read(zipped({"train.csv": CSV, "test.csv": CSV}))


@pytest.mark.parametrize(
    ("encoding", "header", "levels"),
    [
        ("cp1251", "возраст;город", ["Москва", "Казань"]),
        ("cp1252", "Größe;Geschlecht", ["männlich", "weiblich"]),
        ("cp1250", "wiek;płeć", ["Łódź", "Kraków"]),
        ("cp932", "年齢;性別", ["男性", "女性"]),
    ],
)
def test_the_encodings_of_other_languages_are_detected(read, encoding, header, levels):
    content = header + "\n" + "".join(f"{50 + n};{levels[n % 2]}\n" for n in range(20))
    table, source = typed_table(read(content.encode(encoding)))
    assert (";".join(table), table.iloc[:2, 1].tolist()) == (header, levels)
    assert source.guessed_encoding


ARFF = """% A comment
@RELATION demo
@attribute 'age in years'\tINTEGER
@attribute grade {3,1,2}
@attribute y {not_ill,ill}
@data
76.5,1,not_ill
% another
?,3,ill
44,?,ill
"""


def test_arff_reads_as_in_scipy(read):
    table, (reference, about) = read(ARFF), loadarff(io.StringIO(ARFF))
    assert list(table) == about.names()
    np.testing.assert_array_equal(table["age in years"], reference["age in years"])
    assert table["y"].tolist() == [label.decode() for label in reference["y"]]
    assert table["grade"].cat.categories.tolist() == ["3", "1"]
    assert table["grade"].isna().tolist() == [False, False, True]


def test_arff_text_may_be_quoted_either_way(read):
    head = "@relation r\n@attribute x numeric\n@attribute y { 'not ill', \"it's, so\" }\n@data\n"
    table = read(head + "1, 'it\\'s, so'\n2, \"not ill\"\n")
    assert table["y"].cat.codes.tolist() == [1, 0]


def test_what_a_sparse_arff_row_leaves_out_is_zero_or_the_first_level(read):
    head = "@relation r\n@attribute x real\n@attribute y {1,0}\n@attribute seen date 'yyyy-MM-dd'\n@data\n"
    table = read(head + "{0 2.5, 1 0, 2 2024-01-02}\n{2 2024-03-04}\n")
    assert table[["x", "y"]].to_dict("list") == {"x": [2.5, 0], "y": ["0", "1"]}
    assert table["seen"].dt.month.tolist() == [1, 3]


def test_a_broken_arff_row_is_named(read):
    with pytest.raises(InputError, match="Data row 4 of the ARFF file"):
        read(ARFF + "1,2\n")
    with pytest.raises(InputError, match="'<5' in data row 4"):
        read(ARFF + "<5,1,ill\n")


@pytest.mark.parametrize("form", ["xport 5", "xport 8", "por"])
def test_sas_transport_and_spss_portable_files(read, tmp_path, form):
    frame, path = pd.read_csv(io.BytesIO(CSV.replace(b"age,bmi,y", b"AGE,BMI,Y"))), tmp_path / "t"
    if form == "por":
        pyreadstat.write_por(frame, path, column_labels={"AGE": "Age at entry"})
    else:
        pyreadstat.write_xport(
            frame, path, column_labels={"AGE": "Age at entry"}, file_format_version=int(form[-1])
        )
    table, source = typed_table(path)
    pd.testing.assert_frame_equal(table.rename(columns=str.lower), read(CSV))
    assert source.labels == {"AGE": "Age at entry"}


@pytest.mark.skipif(not HAVENS_EXAMPLE.exists(), reason="only SAS writes .sas7bdat; R's haven ships a file")
def test_a_sas_file_reads_as_in_pandas():
    reference = pd.read_sas(HAVENS_EXAMPLE, encoding="ascii")
    pd.testing.assert_frame_equal(read_table(HAVENS_EXAMPLE).astype({"Species": "str"}), reference)


def test_a_missing_code_matches_a_stata_float(tmp_path):
    pd.DataFrame({"bmi": np.float32([99.9, 22.1, 99.9]), "y": 1}).to_stata(
        tmp_path / "t.dta", write_index=False
    )
    table, source = typed_table(read_table(tmp_path / "t.dta", missing="bmi=99.9"))
    assert table["bmi"].isna().tolist() == [True, False, True]
    assert as_written(table["bmi"], source).cat.categories.tolist() == ["22.1"]


def test_a_missing_code_matches_under_its_label(tmp_path):
    labels = {"smokes": {0: "no", 1: "yes", 9: "refused"}}
    pyreadstat.write_sav(
        pd.DataFrame({"smokes": [0, 9, 1]}), tmp_path / "t.sav", variable_value_labels=labels
    )
    later, _ = with_missing(*typed_table(tmp_path / "t.sav"), {"smokes": ["9"]})
    for table in later, read_table(tmp_path / "t.sav", missing=9):
        assert table["smokes"].cat.codes.tolist() == [0, -1, 1]


@pytest.mark.parametrize("form", ["TIME8", "DTIME11"])
def test_spss_durations_do_not_wrap_at_a_day(tmp_path, form):
    frame = pd.DataFrame({"stay": [25 * 3600, 3600, 99 * 3600, np.nan], "y": 1})
    pyreadstat.write_sav(
        frame, tmp_path / "t.sav", variable_format={"stay": form}, missing_ranges={"stay": [99 * 3600]}
    )
    np.testing.assert_array_equal(read_table(tmp_path / "t.sav")["stay"], [90_000, 3_600, np.nan, np.nan])


@pytest.mark.parametrize(("width", "slot"), [(3, 2), (20, 4), (300, 39)])
def test_spss_saved_weight_is_found_after_text_of_any_width(read, tmp_path, width, slot):
    pyreadstat.write_sav(pd.DataFrame({"note": ["x" * width], "wt": 2, "y": 1}), tmp_path / "t.sav")
    raw = (tmp_path / "t.sav").read_bytes()
    assert int.from_bytes(raw[68:72], "little") == slot + 1  # the header's own count of slots
    assert typed_table(read(raw))[1].weight is None
    weighted = read(raw[:76] + slot.to_bytes(4, "little") + raw[80:])
    assert typed_table(weighted.assign(y=0))[1].weight == "wt"
