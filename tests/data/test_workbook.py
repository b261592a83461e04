import datetime
import io
import re
import zipfile

import openpyxl
import pytest
import xlwt

from statcmp import InputError
from statcmp.data.reading import typed_table
from statcmp.data.reading import workbook as workbook_parts

TABLE = [["dose", "ill"], [1.234, True], [2.5, False], [3, True]]


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_the_only_sheet_with_a_table_is_read(read):
    table = read(workbook(notes=[["Read me"]], empty=[], data=TABLE), "book.xlsx")
    assert table.to_dict("list") == {"dose": [1.234, 2.5, 3], "ill": ["True", "False", "True"]}


def test_one_of_several_tables_must_be_chosen(read):
    content = workbook(first=TABLE, **{"2020": TABLE[:3]})
    with pytest.raises(InputError, match=r"'first', '2020'.*`sheet`"):
        read(content)
    assert [len(read(content, sheet=sheet)) for sheet in ("First", 1, 2, 2020)] == [3, 3, 2, 2]
    with pytest.raises(InputError, match="Did you mean 'first'"):
        read(content, sheet="frist")


def test_old_workbooks_are_read(read):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("data")
    for row, cells in enumerate(TABLE):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(file)
    assert read(file.getvalue(), "book.xls").equals(read(workbook(data=TABLE)))


def test_numbers_typed_as_text_do_not_change_real_numbers(read):
    table = read(workbook(data=[["real", "typed"], [1.234, "0,5"], [2.125, "1,5"]]))
    assert table.to_dict("list") == {"real": [1.234, 2.125], "typed": [0.5, 1.5]}
    both = workbook(data=[["x", "y"], [1.25, 1], ["2,5", 0], [3.5, 1]])
    assert read(both)["x"].tolist() == [1.25, 2.5, 3.5]


def test_real_numbers_do_not_settle_a_comma_in_one_typed_as_text(read):
    content = workbook(data=[["x", "y"], [1.125, 1], ["1,250", 0], [3.5, 1]])
    with pytest.raises(InputError, match=r"column 1.*'1,250'.*`decimal`"):
        read(content)
    assert [read(content, decimal=mark)["x"].sum() for mark in ",."] == [5.875, 1254.625]


def test_dates_are_dates(read):
    days = [datetime.date(2024, 1, 2), datetime.datetime(2024, 3, 4, 10, 30)]
    table = read(workbook(data=[["seen", "x"], [days[0], 1], [days[1], 2]]))
    assert table["seen"].dt.month.tolist() == [1, 3]


def test_messages_count_rows_as_excel_does(read):
    with pytest.raises(InputError, match="Row 7 has 'Total'"):
        read(workbook(data=[[], [], *TABLE, ["Total", 2]]))
    assert list(read(workbook(data=[[], [], *TABLE]), header=3)) == ["dose", "ill"]


def test_a_far_off_cell_is_refused_before_the_gap_is_filled(read):
    book, file = openpyxl.load_workbook(io.BytesIO(workbook(data=TABLE))), io.BytesIO()
    book.active["BZ1000000"] = 1
    book.save(file)
    with pytest.raises(InputError, match="78,000,000 cells"):
        read(file.getvalue())


def test_a_cell_merged_down_a_column_fills_its_rows(read):
    rows = [[], [None, "patient", "x"], [None, "a", 1], [None, None, 2], [None, "b", 3], [None, None, 4]]
    book, file = openpyxl.load_workbook(io.BytesIO(workbook(data=rows))), io.BytesIO()
    book.active.merge_cells("B3:B4")
    book.save(file)
    assert read(file.getvalue())["patient"].dropna().tolist() == ["a", "a", "b"]


def test_durations_are_days(read):
    stays = [[datetime.timedelta(hours=hours), 1] for hours in (36, 6)]
    assert read(workbook(data=[["stay", "x"], *stays]))["stay"].tolist() == [1.5, 0.25]


def with_stored_value(content, value):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as book, zipfile.ZipFile(file, "w") as copy:
        for name in book.namelist():
            copy.writestr(name, re.sub(rb"</f><v ?/>|</f><v></v>", b"</f><v>%d</v>" % value, book.read(name)))
    return file.getvalue()


def test_formulas_without_stored_values_are_named(read):
    rows = [["kg", "bmi"], [70, "=A2/3"], [81, "=A3/3"]]
    content = workbook(first=TABLE, second=rows)
    for unopened in content, with_stored_value(content, 0):
        with pytest.raises(InputError, match="2 formulas with no stored value, first in cell B2"):
            read(unopened, sheet=2)
    assert len(read(content, sheet=1)) == 3
    assert read(with_stored_value(content, 27), sheet=2)["bmi"].tolist() == [27, 27]
    assert len(read(workbook(data=[*TABLE, ["=SUM(A2:A4)"]]))) == 3


def formatted(rows, cells, code="0%"):
    book, file = openpyxl.load_workbook(io.BytesIO(workbook(notes=[["Read me"]], data=rows))), io.BytesIO()
    for row in book["data"][cells]:
        for cell in row:
            cell.number_format = code
    book.save(file)
    return file.getvalue()


def fractions(*cells, name="ef"):
    return [
        ["age", name, "ill"],
        *([50 + at, cell, "yes" if at % 2 else "no"] for at, cell in enumerate(cells)),
    ]


@pytest.mark.parametrize("code", ["0%", "0.00%", "0.0\\ %", '[Red]0.0%;-0.0%;"-"'])
@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_per_cent_cells_read_as_their_csv_export(read, code, decimal):
    content = formatted(fractions(0.07, 0.12345, None, "NA", 1, -0.1 - 0.2, "55%"), "B1:B20", code)
    export = "\n".join(
        ",".join(map(str, row)) for row in fractions(*["7%", "12.345%", "", "NA", "100%", "-30%", "55%"])
    )
    assert read(content, decimal=decimal).equals(read(export))


@pytest.mark.parametrize("code", ['0.00"%"', "0.00\\%", "0.00_%", "0.00 [$%-407]"])
def test_a_per_cent_sign_that_is_only_printed_scales_nothing(read, code):
    assert read(formatted(fractions(0.45, 0.5), "B2:B3", code))["ef"].tolist() == [0.45, 0.5]


@pytest.mark.parametrize("cells", ["B2:B3", "B3:B4"])
@pytest.mark.parametrize("last", [0.3, "0.3", "0,3"])
def test_a_column_that_is_only_partly_in_per_cent_stays_on_one_scale(read, cells, last):
    table, source = typed_table(read(formatted(fractions(0.45, 0.5, last), cells)))
    assert table["ef"].tolist() == [0.45, 0.5, 0.3]
    assert "per cent in column 2, so all are read as stored" in source.notes[0]


def test_per_cent_typed_with_a_decimal_comma_joins_real_cells(read):
    assert read(formatted(fractions(0.125, "45,5 %", 0.12345), "B2:B4"))["ef"].tolist() == [
        12.5,
        45.5,
        12.345,
    ]


def test_names_and_titles_do_not_decide_the_scale_of_the_data(read):
    titled = [[], [None, None, 2024], [], *([None, *row] for row in fractions(0.45, 0.5, 0.3))]
    assert read(formatted(titled, "C5:C7"))["ef"].tolist() == [45, 50, 30]
    rows = [[*row, "a", 1] for row in fractions(0.45, 0.5, 0.3, name=0.1)]
    rows[0][-2:] = "arm", "visit"
    assert read(formatted(rows, "B1:B1"))["10%"].tolist() == [0.45, 0.5, 0.3]
    assert read(formatted(rows, "B2:B4"))["0.1"].tolist() == [45, 50, 30]


def test_per_cent_cells_are_found_across_blocks(read, monkeypatch):
    monkeypatch.setattr(workbook_parts, "SCANNED_BYTES", 97)
    content = formatted(fractions(*(at / 100 for at in range(120))), "B2:B121")
    assert read(content)["ef"].tolist() == list(range(120))


def test_per_cent_cells_count_as_numbers_when_the_header_is_sought(read):
    rows = [[at / 100, at / 50] for at in range(1, 13)]
    assert read(formatted(rows, "A1:B12"))["V1"].tolist() == list(range(1, 13))
    with_units = [["ef", "stenosis"], ["%", "%"], *rows]
    assert read(formatted(with_units, "A3:B14"))["ef"].tolist() == list(range(1, 13))
