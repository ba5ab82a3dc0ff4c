import csv
import datetime
import operator
import os
import pickle
import re
import shutil
import unicodedata
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest

from cbir_core import Catalog, CbirError, Mentioning, UsageError
from conftest import artwork, picture, write_images

STOCK = {
    "0.png": {"code": "00007", "supplier": "Acme", "price": "9.50", "ordered": "2023-12-31"},
    "1.png": {"code": "7", "supplier": "ACME", "price": 40, "ordered": datetime.date(2024, 3, 1)},
    "2.png": {"code": "A17", "supplier": "Müller", "price": "£100", "ordered": "2024-03-31T18:00:00"},
    "3.png": {"supplier": "Straße", "price": "12,50"},
}


@pytest.fixture
def catalog():
    write_images("cloth", range(4))
    write_images("cloth/old/tartan", [4], "jpg")
    with Catalog.create("catalog.h5", "color") as catalog:
        catalog.add("cloth", jobs=1)
        for name, values in STOCK.items():
            catalog.set_fields(f"cloth/{name}", values)
        yield catalog


def kept(catalog, *where):
    return "".join(sorted(Path(entry.path).stem for entry in catalog.entries(where=where)))


def sidecar(path, keywords=(), title="", rating=0):
    items = "".join(f"<rdf:li>{word}</rdf:li>" for word in keywords)
    Path(path).write_text(
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/" '
        f'xmp:Rating="{rating}"><dc:subject><rdf:Bag>{items}</rdf:Bag></dc:subject>'
        f'<dc:title><rdf:Alt><rdf:li xml:lang="x-default">{title}</rdf:li></rdf:Alt></dc:title>'
        "</rdf:Description></rdf:RDF></x:xmpmeta>"
    )


def test_conditions(catalog):
    expected = {
        "supplier=acme": "01", " Supplier = ACME ": "01", "supplier!=acme": "234", "supplier=STRASSE": "3",
        unicodedata.normalize("NFD", "supplier=müller"): "2", "supplier~LL": "2", "supplier!~ac": "234",
        "code=00007": "0", "code=7": "1", "code=": "34", "code!=": "012", "code=nothing": "",
        "price<40": "03", "price<=40": "013", "price>40": "2", "price=40.00": "1", "price=12.5": "3",
        "ordered>=2024": "12", "ordered<2024": "0", "ordered=2024": "12", "ordered=2024-03-31": "2",
        "ordered<=2024-03": "012", "ordered>2024-03-01": "2", "ordered>2024": "",
        "name~.JP": "4", "name=1.png": "1", "folder=tartan": "4", "folder=old/tartan": "4", "folder=cloth": "0123",
        "folder=tan": "", "format=jpg": "4", "format=png": "0123", "width=48": "01234", "height>40": "",
        "added>2020": "01234", "keywords=floral": "", "taken>=2024": "",
    }  # fmt: skip
    assert {condition: kept(catalog, condition) for condition in expected} == expected
    assert kept(catalog, "supplier=acme", "price<40") == "0"


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("suplier=acme", "Did you mean 'supplier'"),
        ("price<cheap", "price<cheap needs a number"),
        ("price<1,250", "needs a number"),
        ("ordered>03/04/2024", "a date such as 2024-03-31"),
        ("supplier<40", "cannot be compared with 40"),
        ("price", "is not a filter"),
        ("price=<40", "is not a filter"),
    ],
)
def test_a_bad_condition_is_refused_by_every_command(catalog, cli, condition, words):
    for command in (["list"], ["search", "cloth/0.png"], ["duplicates"], ["match", "cloth"]):
        assert words in cli.error(*command, "--where", condition, code=2)


def test_values_that_cannot_be_compared_are_mentioned(catalog):
    catalog.set_fields("cloth/3.png", {"price": "on request"})
    hits = catalog.search("cloth/0.png", where="price<40")
    assert [hit.path.name for hit in hits] == ["0.png"]
    assert "'on request'" in hits.notes[0]


@pytest.mark.parametrize("strategy", ["exact", "wide", "narrow"])
def test_a_filter_comes_before_the_ranking(strategy):
    rng = np.random.default_rng(0)
    vectors, prices = rng.normal(size=(3000, 8)).astype(np.float32), rng.integers(1000, size=3000)
    with Catalog.create("v.h5", "vector:dim=8") as catalog:
        catalog.add_vectors(map(str, range(3000)), vectors)
        prices = np.select([prices < 4, prices < 50, prices < 500], [1, 20, 300], 900)
        for price in np.unique(prices).tolist():
            catalog.set_fields(np.flatnonzero(prices == price).tolist(), {"price": price})
        for sign, test, limit in [("<", operator.lt, 2), ("<=", operator.le, 20), (">", operator.gt, 300)]:
            allowed = np.flatnonzero(test(prices, limit))
            for query in rng.normal(size=(5, 8)).astype(np.float32):
                found = [hit.id for hit in catalog.search(query, 5, where=f"price{sign}{limit}", strategy=strategy)]
                ranked = [hit.id for hit in catalog.search(query, 3000, strategy="exhaustive") if hit.id in allowed]
                assert len(found) == 5
                assert set(found) <= set(allowed)
                assert strategy != "exact" or found == ranked[:5]


def test_programs_get_every_field(catalog, cli):
    hit = catalog.search("cloth/0.png")[0]
    added = datetime.datetime.fromisoformat(hit.fields["added"])
    assert abs(datetime.datetime.now() - added) < datetime.timedelta(hours=2)
    facts = {"name": "0.png", "folder": "cloth", "format": "png", "bytes": os.path.getsize("cloth/0.png")}
    assert hit.fields == facts | {"width": 48, "height": 40, "added": added.isoformat(), "color": ANY} | STOCK["0.png"]
    entry = pickle.loads(pickle.dumps(catalog.entries()[0]))
    assert entry.fields == hit.fields == cli.json("search", "cloth/0.png")["hits"][0]["fields"]
    assert cli.json("list", "--where", "code=00007")["images"][0]["fields"] == hit.fields
    assert catalog.fields([hit, "cloth/3.png"], ["Code"]) == [{"code": "00007"}, {}]


def test_hits_outlive_their_catalog(catalog):
    early, late = (catalog.search("cloth/0.png") for _ in range(2))
    catalog.close()
    assert early[0].fields["code"] == "00007"
    os.remove("catalog.h5")
    assert late.to_json()["hits"][0]["fields"] == {}


def test_kinds_and_commonest_values(catalog, cli):
    fields = {each["name"]: each for each in cli.json("fields", "list")["fields"]}
    assert [fields[name]["kind"] for name in ("code", "price", "ordered", "width")] == [
        "text",
        "number",
        "date",
        "number",
    ]
    assert fields["supplier"]["commonest"][0] == {"value": "Acme", "images": 2}
    assert "camera" not in fields
    assert re.search(r"supplier +text +entered +4 +Acme \(2\)", cli("fields", "list").stdout)


def test_setting_is_all_or_nothing(catalog, cli):
    assert "nope.png is not in" in cli.error("fields", "set", "cloth/0.png", "nope.png", "code=1")
    assert "fact of the file" in cli.error("fields", "set", "cloth/0.png", "code=1", "width=3", code=2)
    assert "Say what to set" in cli.error("fields", "set", "cloth/0.png", code=2)
    with pytest.raises(UsageError, match="not dict"):
        catalog.set_fields("cloth/0.png", {"code": {}})
    assert kept(catalog, "code=00007") == "0"
    assert cli.json("fields", "set", "code=", input="cloth/0.png\ncloth/3.png\n") == {"changed": 1}
    assert kept(catalog, "code!=") == "12"


def test_a_shortlist_becomes_a_sheet_with_nothing_else_in_it(catalog, cli):
    cli("fields", "set", "cloth/0.png", "cloth/2.png", "board+=Smith", "board+=Jones")
    cli("fields", "set", "cloth/2.png", "cloth/1.png", "board+=smith")
    cli("fields", "set", "cloth/1.png", "board-=SMITH")
    assert catalog.fields(["cloth/2.png", "cloth/1.png"], ["board"]) == [{"board": ["Smith", "Jones"]}, {}]
    cli("list", "--where", "board=Smith", "--html", "smith.html", "--show", "code")
    page = Path("smith.html").read_text(encoding="utf-8")
    words = re.sub(r"base64,[^\"]*", "", page)
    assert page.count("<img") == 2
    assert "00007" in words
    assert "A17" in words
    assert not [secret for secret in ("cloth", ".png", "Acme", "9.50", "Jones", "Smith", "distance") if secret in words]


def test_values_stay_text(catalog, cli):
    catalog.set_fields("cloth/0.png", {"note": "=1+1 <script>\x1b[2J\0", "price": -5})
    cli("list", "--csv", "all.csv", "--html", "list.html", "--show", "note,price")
    with open("all.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1][1:] == ["'=1+1 <script>\\x1b[2J ", "-5"]
    shutil.copy("cloth/0.png", "cloth/again.png")
    catalog.sync(jobs=1)
    for command in (["search", "cloth/0.png"], ["duplicates"], ["match", "cloth/again.png"]):
        assert "<script>\\x1b[2J" in cli(*command, "--show", "note", "--html", "list.html").stdout
        assert "&lt;script&gt;" in (page := Path("list.html").read_text(encoding="utf-8"))
        assert "<script>" not in page
    assert "\x1b" not in cli("fields", "list").stdout + cli("list", "--show", "note").stdout


def test_a_table_that_someone_has_saved_is_not_replaced(catalog, cli):
    for _ in range(2):
        cli("list", "--csv", "all.csv")
    assert (
        Path("all.csv").read_text(encoding="utf-8-sig").splitlines()[0] == '"path","code","ordered","price","supplier"'
    )
    Path("all.csv").write_text("path,code\n", encoding="utf-8-sig")
    assert "will not be overwritten" in cli.error("list", "--csv", "all.csv")


def test_duplicates_and_deliveries_are_filtered():
    os.mkdir("held")
    for name, seed in (("a", 1), ("b", 1), ("c", 2), ("d", 2)):
        artwork(seed).save(f"held/{name}.png")
    artwork(1).save("delivered.jpg", quality=90)
    with Catalog.create("catalog.h5", "color") as catalog:
        catalog.add("held", jobs=1)
        catalog.set_fields(["held/b.png", "held/c.png", "held/d.png"], {"supplier": "acme"})
        assert [[each.name for each in group] for group in catalog.duplicates(where="supplier=acme")] == [
            ["c.png", "d.png"]
        ]
        found = catalog.match(["delivered.jpg", "held/a.png"], where="supplier=acme", jobs=1)
        assert [each.path.name for each in found] == ["b.png", "b.png"]
        assert catalog.match("delivered.jpg", where="name=c.png", jobs=1)[0].match is None


def test_words_are_found_without_their_accents(catalog):
    catalog.set_fields("cloth/0.png", {"note": "Søren Łódź ガラス Muller"})
    expected = {"MULLER": "02", "müller": "02", "soren lodz": "0", "strasse": "3", "ガラス": "0", "カラス": ""}
    assert {words: kept(catalog, Mentioning(words)) for words in expected} == expected
    assert kept(catalog, "supplier=muller") == ""


def test_sidecars_are_followed_and_entries_lie_over_them(catalog):
    def now():
        return catalog.fields("cloth/0.png", ["keywords", "title", "rating"])[0]

    sidecar("cloth/0.xmp", ["floral", "blue"], "Rose", 3)
    assert catalog.sync(jobs=1).described == 1
    assert now() == {"keywords": ["floral", "blue"], "title": "Rose", "rating": "3"}
    catalog.set_fields("cloth/0.png", {"title": "Peony"}, add={"keywords": "linen"}, remove={"keywords": "Blue"})
    sidecar("cloth/0.png.xmp", ["blue", "large"], "Wild rose", 5)
    catalog.add("cloth/0.png", jobs=1)
    assert now() == {"keywords": ["linen", "large"], "title": "Peony", "rating": "5"}
    catalog.set_fields("cloth/0.png", {"title": None}, remove={"keywords": ["linen", "large"]})
    assert now() == {"title": "Wild rose", "rating": "5"}
    assert kept(catalog, "keywords!=") == ""
    assert catalog.sync(jobs=1).described == 0
    for name in ("cloth/0.xmp", "cloth/0.png.xmp"):
        os.remove(name)
    catalog.sync(jobs=1)
    assert now() == {}


def test_entries_follow_the_image(catalog):
    def code_of(path, catalog=catalog):
        return catalog.fields(path, ["code"])[0].get("code")

    os.rename("cloth/2.png", "cloth/old/moved.png")
    catalog.remove("cloth/0.png")
    catalog.sync(jobs=1)
    picture(99).save("cloth/old/moved.png")
    catalog.sync(jobs=1)
    os.rename("cloth", "away")
    assert catalog.sync(prune=True, force=True, jobs=1).offline
    catalog.compact()
    catalog.relink("cloth", "away")
    Path("away/1.png").write_bytes(b"half a file")
    catalog.sync(jobs=1)
    catalog.compact()
    picture(98).save("away/1.png")
    catalog.sync(jobs=1)
    assert (code_of("away/old/moved.png"), code_of("away/1.png"), catalog.verify()) == ("A17", "7", [])
    with Catalog.open(catalog.backup("backup.h5")) as backup:
        assert code_of("away/old/moved.png", backup) == "A17"


@pytest.mark.parametrize("how", ["delete", "relink"])
def test_a_copy_takes_over_when_the_original_goes(catalog, how):
    shutil.copytree("cloth", "drive")
    catalog.add("drive", jobs=1)
    catalog.set_fields("drive/2.png", add={"board": "Smith"})
    assert kept(catalog, "code=A17") == "2"
    if how == "delete":
        os.remove("cloth/2.png")
        catalog.sync(jobs=1)
    else:
        catalog.relink("cloth", "drive")
    assert catalog.fields("drive/2.png", ["code", "board"]) == [{"code": "A17", "board": ["Smith"]}]


def test_pruning_says_what_would_go(catalog, cli):
    write_images("cloth", range(10, 30))
    os.remove("cloth/2.png")
    catalog.sync(jobs=1)
    with pytest.raises(CbirError, match=r"2\.png with code=A17"):
        catalog.sync(prune=True, jobs=1)
    assert "2.png with code=A17" in cli("sync", "--prune", "--dry-run").stdout
    assert catalog.entries(missing=True)[0].fields["code"] == "A17"
    assert cli.json("sync", "--prune", "--force")["removed"] == 1


def test_a_portable_backup_names_its_fields_and_holds_no_earlier_values(catalog, cli):
    catalog.set_fields("cloth/0.png", {"cost": "secret-cost", "supplier": "secret-supplier"})
    catalog.set_fields("cloth/1.png", {"client": "secret-client"})
    catalog.set_fields("cloth/0.png", {"cost": None, "supplier": "Acme"})
    catalog.remove("cloth/1.png")
    assert "fields: code, ordered, price, supplier." in cli("backup", "--portable", "copy.h5").stdout
    assert b"secret" in Path("catalog.h5").read_bytes()
    assert b"secret" not in Path("copy.h5").read_bytes()
    assert kept(catalog, "supplier=acme") == "0"


def test_nan_is_no_value(swatches):
    swatches.set_fields(0, {"price": 12})
    swatches.set_fields(0, {"price": float("nan")})
    assert "price" not in swatches.fields(0)[0]
