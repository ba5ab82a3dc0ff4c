"""What importing a table costs, beside reading it.

python -m benchmarks.importing. Times are CPU seconds, each the median of three turns.
"""

import csv
import shutil
import statistics
import time

import numpy as np
import openpyxl
from python_calamine import CalamineWorkbook

from benchmarks.common import main, table
from cbir_core import Catalog
from cbir_core.spreadsheets.table import Conventions, read_tables

ROWS = 100_000
HEADINGS = ["file", "code", "supplier", "price", "delivered", "keywords"]


def records():
    rng = np.random.default_rng(0)
    days = (np.datetime64("2020-01-01") + rng.integers(1500, size=ROWS)).tolist()
    for number, day in zip(rng.permutation(ROWS).tolist(), days, strict=True):
        keywords = f"motif {rng.integers(40)}; colour {rng.integers(20)}"
        price = int(rng.integers(100, 20_000)) / 100
        yield [f"IMG_{number}.jpg", f"{number:07}", f"Supplier {rng.integers(200)}", price, day, keywords]


def write_tables(scratch):
    rows = list(records())
    german = [[*row[:3], f"{row[3]:.2f} €".replace(".", ","), f"{row[4]:%d.%m.%Y}", row[5]] for row in rows]
    for name, delimiter, body in (("plain.csv", ",", rows), ("german.csv", ";", german)):
        with open(scratch / name, "w", encoding="utf-8", newline="") as stream:
            csv.writer(stream, delimiter=delimiter).writerows([HEADINGS, *body])
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in (HEADINGS, *rows):
        sheet.append(row)
    book.save(scratch / "book.xlsx")
    return [scratch / name for name in ("plain.csv", "german.csv", "book.xlsx")]


def parse(file):
    """The bare library, which gives cells but no meaning."""
    if file.suffix == ".xlsx":
        return CalamineWorkbook.from_path(file).get_sheet_by_index(0, load_merged_cells=False).to_python()
    with open(file, encoding="utf-8", newline="") as stream:
        return list(csv.reader(stream, delimiter=";" if file.stem == "german" else ","))


def read(file):
    (sheet,) = read_tables(str(file), None, Conventions())
    return [sheet.values(column, sheet.columns[column]) for column in range(1, len(HEADINGS) - 1)]


def cpu_seconds(work, file):
    start = time.process_time()
    work(file)
    return time.process_time() - start


def importing(scratch):
    with Catalog.create(scratch / "empty.h5", "vector:dim=2,metric=l2") as catalog:
        names = [f"/archive/box {number // 500}/IMG_{number}.jpg" for number in range(ROWS)]
        catalog.add_vectors(names, np.random.default_rng(0).normal(size=(ROWS, 2)))
    results = []
    for file in write_tables(scratch):
        turns = []
        for _ in range(3):
            with Catalog.open(shutil.copy(scratch / "empty.h5", scratch / "catalog.h5")) as catalog:
                turns.append([cpu_seconds(work, file) for work in (parse, read, *[catalog.import_fields] * 2)])
                assert catalog.fields(names[7], ["code"]) == [{"code": "0000007"}]
        bare, ours, first, again = map(statistics.median, zip(*turns, strict=True))
        results.append([file.name, bare, ours, first, again, f"{first / ours:.1f}×", f"{first / bare:.1f}×"])
    table(["100,000 rows", "Library", "Reader", "Import", "Again", "Import / reader", "Import / library"], results)


if __name__ == "__main__":
    main(importing)
