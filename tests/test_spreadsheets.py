"""Tables as people save them."""

import csv
import datetime
import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import xlwt

from cbir_core import Catalog, CbirError
from cbir_core.evaluation.judgments import read_judgments

NAMES = ["a.jpg", "b.jpg", "c.jpg"]
CLEAN = "file,code,price,day\na.jpg,00007,12.50,2024-03-01\nb.jpg,1.10,1234.75,2024-11-25\n"
EXPECTED = [
    {"code": "00007", "price": "12.50", "day": "2024-03-01"},
    {"code": "1.10", "price": "1234.75", "day": "2024-11-25"},
]


@pytest.fixture
def load():
    """Imports text, bytes or a workbook, and gives the fields of each image that got any."""
    with Catalog.create("catalog.h5", "vector:dim=3") as catalog:
        catalog.add_vectors(NAMES, np.eye(3))

        def run(content, **options):
            if isinstance(content, openpyxl.Workbook):
                content.save("table")
            else:
                Path("table").write_bytes(content if isinstance(content, bytes) else content.encode())
            report = catalog.import_fields("table", **options)
            assert not report.unmatched
            return [dict(each) for each in catalog.fields(NAMES, report.fields) if each]

        yield run


def column(cells, delimiter=";"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("file", "x"), *zip(NAMES, cells, strict=False)])
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Stock, spring\nExported:,2024-05-01\nBy:,Ann,Room:,East\n\n"
        + CLEAN
        + "\nTotal,,1247.25\nPrices exclude VAT\n",
        ",Product,Buying,\n" + CLEAN,
        ",,,,,\n" + "".join(f",{line},\n,,,,,\n" for line in CLEAN.splitlines()),
        CLEAN.replace(",", " , ").replace("a.jpg", '"a.jpg"') + "file,code,price,day\n",
        "Stoffe, Mai\nFile;Code;Price;Day\na.jpg;00007;12,50\xa0€;01.03.2024\nb.jpg;1.10;1.234,75 €;25.11.2024",
        'file,code,price,"day\r\n"\r\na.jpg,00007,$12.50,3/1/24\r\nb.jpg,1.10,"$1,234.75",11/25/24',
    ],
)
def test_files_as_people_save_them(load, saved):
    assert load(saved) == EXPECTED


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1,234", "5,5", "on request"], {}, ["1.234", "5.5", "on request"]),
        (["1,234", "1,234,567", "1,23,456"], {}, ["1234", "1234567", "123456"]),
        (["1\u202f234,5", "CHF 1'200.-", "−3"], {}, ["1234.5", "1200", "-3"]),
        (["(£40.25)", "7.50-", "1.25E+01"], {}, ["-40.25", "-7.50", "12.5"]),
        (["1,234", "1.234"], {"decimal": "comma"}, ["1.234", "1234"]),
        (["03/04/2024", "5/6/99 1:30 PM"], {"dates": "mdy"}, ["2024-03-04", "1999-05-06T13:30:00"]),
        (["01-Mar-24", "March 2nd, 2024", "2024/3/4 10:00"], {}, ["2024-03-01", "2024-03-02", "2024-03-04T10:00:00"]),
        (["2018:05:04 10:11:12", "2018:05:04", "0000:00:00 00:00:00"], {}, ["2018-05-04T10:11:12", "2018-05-04"]),
        (
            ["2018:05:04 10:11:12.25+02:00", "2018-05-04T10:11:12Z", "2018:05:04 10:11:12-0500"],
            {},
            ["2018-05-04T10:11:12"] * 3,
        ),
        (["10:11:12", "1:2:2018", "2018-05-04 10:00-12:00"], {}, None),
        (["12-03-04"], {"dates": "ymd"}, ["2012-03-04"]),
        (["12-03-04", "12E5", "1.10"], {}, None),
        (["007", "123456789012345678901234567890", "+44 123 456"], {}, None),
        (["A1", "B2", "1,234"], {}, None),
        (["two\nlines", '12" wide', "50%"], {}, None),
        (["1,234", "#N/A"], {"text": "X"}, None),
    ],
)
def test_numbers_and_dates_are_respelt_and_text_is_not(load, cells, options, expected):
    assert [each["x"] for each in load(column(cells), **options)] == (expected or cells)


def test_a_point_is_decimal_where_nothing_speaks_against_it(load):
    assert load(column(["1.250"], ",")) == [{"x": "1.250"}]
    with pytest.raises(CbirError, match="--decimal"):
        load('file,x,y\na.jpg,1.250,"2,5"\n')


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (column(["01/01/2024", "03/04/2024"]), r"row 3, column 'x'.*2024-03-04 or 2024-04-03.\n.*--dates.*--text x"),
        (column(["13/04/2024", "04/13/2024"]), "row 3.*another order"),
        (column(["13/04/2024", "31/02/2024"]), "row 3.*not a date"),
        (column(["12-03-04"]), "a date or a code"),
        (column(["12", "1,234"]), r"row 3.*1234 or 1.234.\n.*--decimal"),
        (column(["1.234"]), "--decimal"),
        (column(["€5", "$6"]), "row 3.*another currency"),
        (column(["5.01235E+12"]), "lost its last digits"),
        (column(["1", "#REF!"]), "row 3.*error"),
        ("file,Price,price\na.jpg,1,2\n", "row 1: the columns B and C"),
        (CLEAN + "c.jpg,1,12,50,\n", "row 4: it has 5 cells"),
        (CLEAN + "c.jpg,1,2024-01-01\n", "row 4: it has 3 cells"),
        ('file,x\na.jpg,"open\nb.jpg,"shut"\n', "row 2: a quote is not closed"),
        (CLEAN.partition("\n")[2], "is an image, not a heading"),
        ("file,x\na.jpg,café\n".encode("cp1252"), "row 2.*not UTF-8.\nSave it as 'CSV UTF-8'"),
        (CLEAN.encode("utf-16-le"), "not UTF-8"),
        (b"PK\x03\x04cut short", "as a workbook"),
        (b"\xd0\xcf\x11\xe0cut short", "as a workbook"),
        ("", "no rows"),
    ],
)
def test_doubt_is_refused_with_its_cause(load, saved, message):
    with pytest.raises(CbirError, match=message):
        load(saved)


def test_text_after_a_closed_quote_spoils_no_other_row(load):
    assert load('file,x\na.jpg,"Big" check\nb.jpg,5" wide') == [{"x": "Big check"}, {"x": '5" wide'}]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_spaces_inside_a_quoted_cell_stay(load, delimiter):
    cells = [f'size 12" {delimiter} blue', 'size 12"  \nblue', f'a{delimiter}"b" {delimiter}c']
    assert [each["x"] for each in load(column(cells, delimiter).replace('"\r\n', '"  \r\n'))] == cells


def test_the_row_of_headings_can_be_given(load):
    assert load("Prices,by year\nfile,2024\na.jpg,5\n", header=2) == [{"2024": "5"}]


def test_a_workbook_gives_what_it_shows(load):
    rows = [["Stock"], [], [None, "file", "code", "weight", "day", "maker"]]
    rows += [[None, "a.jpg", 7, 1.234, datetime.date(2024, 3, 4), "Acme"]]
    rows += [[None, "b.jpg", 12.0, 0.1 + 0.2, datetime.datetime(2024, 3, 4, 10)], [None, "c.jpg", 5012345678900, "2,5"]]
    book = workbook(Notes=[["Ask Ann"]], Stock=rows)
    book["Stock"]["C4"].number_format = "00000"
    book["Stock"].merge_cells("F4:F5")
    assert load(book) == [
        {"code": "00007", "weight": "1.234", "day": "2024-03-04", "maker": "Acme"},
        {"code": "12", "weight": "0.3", "day": "2024-03-04T10:00:00", "maker": "Acme"},
        {"code": "5012345678900", "weight": "2.5"},
    ]


def test_several_sheets_and_error_cells(load):
    book = workbook(Old=[["file", "x"], ["a.jpg", "#DIV/0!"]], New=[["file", "x"], ["a.jpg", 2]])
    with pytest.raises(CbirError, match=r"'Old', 'New'.\n.*--sheet"):
        load(book)
    with pytest.raises(CbirError, match="sheet 'Old', row 2, column 'x': '#DIV/0!'"):
        load(book, sheet="old")
    book["Old"].sheet_state, book.active = "hidden", 1
    assert load(book) == [{"x": "2"}]


def test_an_opendocument_sheet(load):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    rows = [cell("file") + cell("x"), cell("a.jpg") + '<table:table-cell office:value-type="float" office:value="12"/>']
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="One">{body}</table:table>')
    assert load(saved.getvalue()) == [{"x": "12"}]


def test_input_past_a_limit_is_refused(load, monkeypatch):
    book = workbook(Stock=[["file", "x"], ["a.jpg", 1]])
    book["Stock"]["CQ1048576"].number_format = "0.00"
    assert load(book) == [{"x": "1"}]
    book["Stock"]["CQ1048576"] = 1
    with pytest.raises(CbirError, match="far from the table"):
        load(book)
    with pytest.raises(CbirError, match="limit of 10,000,000 rows"):
        load("\n" * 10_000_001)
    monkeypatch.setattr("cbir_core.spreadsheets.workbooks.MOST_UNPACKED", 1000)
    with pytest.raises(CbirError, match="unpacks to more"):
        load(book)


def test_judgments_in_a_workbook(tmp_path):
    rows = [["Round 1"], ["Grade", "Query", "Image"], [1.234, "a.jpg", "b.jpg"], ["Judged in May"]]
    workbook(Notes=[["Ask Ann"]], Grades=rows).save("judged.xlsx")
    one, two = images = [str(tmp_path.resolve() / name) for name in NAMES[:2]]
    assert read_judgments("judged.xlsx", str(tmp_path), images) == {one: {two: 1.234}}


def stock_as_xls():
    book, padded = xlwt.Workbook(), xlwt.easyxf(num_format_str="00000")
    sheet = book.add_sheet("Stock")
    for row, cells in enumerate([("file", "code", "ref", "supplier"), ("a.jpg", 7, 7), ("b.jpg", 8, 123456)], 2):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, padded)
    sheet.write_merge(3, 4, 3, 3, "Acme")
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def stock_as_ods():
    """Laid out as LibreOffice does it, with equal neighbours written once."""

    def cell(shown, more=""):
        kind = f'"float" office:value="{int(shown)}"' if shown.isdigit() else '"string"'
        return f"<table:table-cell office:value-type={kind} {more}><text:p>{shown}</text:p></table:table-cell>"

    rows = [
        "".join(map(cell, ("file", "code", "ref", "supplier"))),
        cell("a.jpg")
        + cell("00007", 'table:number-columns-repeated="2"')
        + cell("Acme", 'table:number-rows-spanned="2"'),
        "".join(map(cell, ("b.jpg", "00008", "123456"))) + "<table:covered-table-cell/>",
    ]
    blank = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    table = blank + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    sheets = (
        f'<table:table table:name="Empty">{blank}</table:table><table:table table:name="Stock">{table}</table:table>'
    )
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        body = f"<office:body><office:spreadsheet>{sheets}</office:spreadsheet></office:body>"
        archive.writestr("content.xml", f"<office:document-content {' '.join(spaces)}>{body}</office:document-content>")
    return saved.getvalue()


@pytest.mark.parametrize("stock", [stock_as_xls, stock_as_ods])
def test_every_kind_of_workbook_keeps_leading_zeros_and_merged_cells(load, stock):
    assert load(stock()) == [
        {"code": "00007", "ref": "00007", "supplier": "Acme"},
        {"code": "00008", "ref": "123456", "supplier": "Acme"},
    ]


def test_a_workbook_whose_zeros_cannot_be_read_is_refused(load, monkeypatch):
    monkeypatch.setattr("xlrd.open_workbook", lambda **_: 1 / 0)  # as it does for a name that stands for 1/0
    with pytest.raises(CbirError, match=r"Save it as \.xlsx"):
        load(stock_as_xls())
