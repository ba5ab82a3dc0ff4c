import io
import json
import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

from cbir_core import Catalog, Catalogs, Held
from conftest import SWATCHES, WINDOWS, artwork, needs_symlinks, picture, press, write_images, write_plugin
from rooms import FLOOR, TWO_FABRICS, WINDOW, looks_like, make_room, script
from serving import Client, serving

PLAID = SWATCHES / "plaid/navy-2.jpg"


@pytest.fixture(scope="module")
def url(swatch_file):
    with serving(swatch_file) as (_, address):
        yield address


@pytest.fixture
def client(url):
    return Client(url)


def test_it_answers_as_the_catalog_does(client, swatches):
    expected = swatches.search(PLAID, 5, weights={"color": 1, "texture": 3})
    options = "k=5&weights=color=1,texture=3"
    by_id = client.json(f"/api/search?image={expected[0].id}&{options}")
    assert by_id == client.json(f"/api/search?{options}&confirm=0", PLAID.read_bytes())
    assert [(hit["path"], hit["distance"]) for hit in by_id["hits"]] == [
        (str(hit.path), hit.distance) for hit in expected
    ]
    folder = next(each["id"] for each in client.json("/api/folders")["folders"] if each["name"] == "swatches/dots")
    assert {Path(hit["path"]).parent.name for hit in client.json(f"/api/search?image=20&folder={folder}")["hits"]} == {
        "dots"
    }


def test_other_hosts_and_sites_are_refused(client, url):
    assert urlsplit(url).hostname == "127.0.0.1"
    assert client.send("/", Host="localhost:9")[0] == 200
    assert "default-src 'none'" in client.headers["Content-Security-Policy"]
    for headers in (
        {"Host": "rebound.example"},
        {"Host": "localhost.example:80"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
    ):
        client.json("/api/catalog", status=403, **headers)


def test_a_request_cannot_name_a_path_a_url_or_a_plugin(client):
    for query in (
        f"image={PLAID}",
        "image=http://localhost/x.jpg",
        f"image=1&like={PLAID}",
        f"image=1&under={SWATCHES}",
        f"image=1&folder={SWATCHES}",
        "image=1&scheme=dinov2:model=x",
        "image=1&strategy=wide:clusters=2",
        "image=1&k=1000000",
        "image=-1",
        "image=9999",
        "image=1&region=a",
        "image=1&within=x",
        "",
    ):
        assert client.json(f"/api/search?{query}", status=400)["error"]
    for path in (
        "/api/images/48/preview",
        f"/api/images/{10**30}",
        "/api/search?upload=../../catalog.h5",
        "/../api.py",
        "/%2e%2e/api.py",
    ):
        assert client.send(path)[0] == 404


def test_bad_and_oversized_uploads_are_refused(client, url):
    assert "not an image" in client.json("/api/uploads", b"words", status=400)["error"]
    assert "100 MB" in Client(url).json("/api/uploads", b"", status=413, Content_Length=str(10**8 + 1))["error"]
    Client(url).json("/api/uploads", (bytes(10**6) for _ in range(101)), status=413)


def test_an_upload_keeps_its_suffix_and_nothing_else_of_its_name(client):
    picture(1).save("a.tga")
    client.json("/api/uploads", Path("a.tga").read_bytes(), status=400)
    key = client.json("/api/uploads?name=folder/A.TGA", Path("a.tga").read_bytes())["upload"]
    assert key[32:] == ".tga"
    assert client.json(f"/api/search?upload={key}")["hits"]


def test_it_follows_the_catalog_and_outlives_an_offline_drive():
    os.mkdir("photos")
    picture(1, (900, 600)).save("photos/large.jpg", comment=b"private note")
    with Catalog.create("catalog.h5") as catalog, serving("catalog.h5") as (_, address):
        client = Client(address)
        assert client.json("/api/catalog")["images"] == 0
        assert client.json("/api/clusters")["clusters"] == []
        catalog.add("photos")
        catalog.add(write_images("photos", [2]))

        def preview_width():
            jpeg = client.send("/api/images/0/preview")[1]
            assert b"private" not in jpeg
            return Image.open(io.BytesIO(jpeg)).width

        assert preview_width() == 900
        picture(7, (900, 600)).save("photos/large.jpg")
        assert preview_width() == 160  # no longer the file that was catalogued
        shutil.rmtree("photos")
        assert preview_width() == 160
        assert len(client.json("/api/search?image=0")["hits"]) == 2


def test_the_page_has_its_types_whatever_the_system_calls_them(swatch_file):
    Path("sitecustomize.py").write_text("import mimetypes\nmimetypes.add_type('text/plain', '.js')")
    with serving(swatch_file, env={"PYTHONPATH": os.pathsep.join([os.getcwd(), *sys.path])}) as (_, address):
        client = Client(address)
        for path, kind in {"/": "text/html", "/main.js": "text/javascript", "/style.css": "text/css"}.items():
            assert client.send(path)[0] == 200
            assert client.headers.get_content_type() == kind


def test_an_upload_that_is_being_read_can_be_sent_again_and_pushed_out(swatch_file):
    with serving(swatch_file, env={"TMPDIR": os.getcwd()}) as (_, address):
        client = Client(address)
        key = client.json("/api/uploads", PLAID.read_bytes())["upload"]
        with next(Path().glob(f"cbir-uploads-*/{key}")).open("rb"):
            assert client.json("/api/uploads", PLAID.read_bytes())["upload"] == key
            for number in range(200):
                client.json("/api/uploads", b"%d" % number, status=400)
            client.json(f"/api/search?upload={key}", status=404)
        assert client.json("/api/uploads", PLAID.read_bytes())["upload"] == key


def test_stopping_it_clears_the_uploads_away(swatch_file):
    with serving(swatch_file, env={"TMPDIR": os.getcwd()}, pressable=True) as (process, address):
        Client(address).json("/api/uploads", PLAID.read_bytes())
        assert os.listdir()
        press(process, signal.SIGBREAK if WINDOWS else signal.SIGTERM)
        assert process.wait(60) == 0
        assert os.listdir() == []


def test_uploads_outlive_the_cleaning_of_the_temporary_folder(swatch_file):
    os.mkdir("scratch")
    with serving(swatch_file, env={"TMPDIR": os.path.abspath("scratch")}) as (_, address):
        client = Client(address)
        key = client.json("/api/uploads", PLAID.read_bytes())["upload"]
        shutil.rmtree("scratch")
        assert client.json(f"/api/search?upload={key}", status=404)["gone"] == {"parameter": "upload", "value": key}
        assert client.json("/api/uploads", PLAID.read_bytes())["upload"] == key
        assert client.json(f"/api/search?upload={key}&region=0,0,90,90")["hits"]


def test_an_upload_is_never_decoded_by_the_server_itself(swatch_file):
    body = """
    from PIL import Image

    with open("loaders.txt", "a") as loaders:
        print(os.getpid(), file=loaders)

    class Telling(Decoder):
        name = "telling"
        signature = b"TELL"

        def read(self, file, wanted):
            with open("readers.txt", "a") as readers:
                print(os.getpid(), file=readers)
            if file.read() == b"TELL and crash":
                os._exit(1)
            return Raster(Image.effect_mandelbrot((900, 700), (-2, -1, 1, 1), 30).convert("RGB"))
    """
    with serving(swatch_file, "--plugin", write_plugin("telling", body, "Telling", "decoders")) as (_, address):
        client, (server,) = Client(address), Path("loaders.txt").read_text().split()
        for path in ("uploads", "search", "match"):
            assert "crashed" in client.json(f"/api/{path}", b"TELL and crash", status=400)["error"]
        key = client.json("/api/uploads", b"TELL")["upload"]
        assert client.send(f"/api/uploads/{key}/preview")[0] == client.send(f"/api/uploads/{key}/thumbnail")[0] == 200
        assert client.json(f"/api/search?upload={key}&photo=1&region=0,0,500,500")["hits"]
        assert client.json(f"/api/match?upload={key}")["match"] is None
        readers = Path("readers.txt").read_text().split()
        assert readers
        assert server not in readers


def test_an_upload_is_searched_and_matched_as_its_file_is(client, swatches):
    with Image.open(PLAID) as plaid:
        plaid.resize((150, 150)).save("smaller.png")
    for file, level in ((PLAID, "identical"), (Path("smaller.png"), "copy")):
        found = client.json("/api/search?k=5", file.read_bytes())["hits"]
        expected = swatches.search(file, 5, confirm=True)
        assert [(hit["id"], hit["match"], hit["outline"]) for hit in found] == [
            (hit.id, hit.match, hit.outline) for hit in expected
        ]
        matched = client.json("/api/match", file.read_bytes())
        assert (matched["match"], matched["held"]["path"]) == (level, str(PLAID))
    assert client.json("/api/match?where=folder=dots", PLAID.read_bytes())["held"] is None


def test_the_parts_of_a_query_are_listed_and_can_be_straightened():
    with serving("catalog.h5", *make_room()) as (_, url):
        script(TWO_FABRICS)
        client, room = Client(url), Path("room.png").read_bytes()
        parts = client.json("/api/search?k=6", room)["parts"]
        assert [(part["corners"], len(part["hits"])) for part in parts] == [(FLOOR, 3), (WINDOW, 2), (None, 1)]
        with Catalog.open("catalog.h5") as catalog:
            Image.open("room.png").resize((1800, 1200)).save("large.png")
            catalog.add("large.png")
        upload = f"/api/uploads/{client.json('/api/uploads', room)['upload']}"
        for address, scale in ((upload, 1), ("/api/images/12", 2)):
            numbers = ",".join(f"{each:f}" for each in (np.diag([scale, scale, 1]) @ parts[0]["homography"]).flat)
            assert looks_like(client.send(f"{address}/preview?homography={numbers}&aspect=1.333")[1], artwork(0))
            assert client.send(f"{address}/preview?homography=0,0,0,0,0,0,0,0,0&aspect=1e-300")[0] == 200
            for bad in ("1,2", "words", "nan" + ",1" * 8, f"{numbers}&aspect=0"):
                client.json(f"{address}/preview?homography={bad}", status=400)


def test_marks_made_for_a_file_are_those_of_its_upload(swatches):
    picture(1).save("outside.png")
    swatches.search("outside.png", like=[1], unlike=[2], remember=True)
    with serving(swatches.path) as (_, address):
        client = Client(address)
        query = "upload=" + client.json("/api/uploads", Path("outside.png").read_bytes())["upload"]
        client.json(f"/api/feedback?{query}&unlike=3", method="POST")
        assert client.json(f"/api/search?{query}")["marks"] == {"like": [1], "unlike": [2, 3]}
        client.json(f"/api/feedback?{query}&forget=1&forget=3", method="DELETE")
    assert swatches.marks("outside.png") == {"like": [], "unlike": [2]}


def test_fields_are_edited_found_and_filtered_by(swatches):
    def edit(id, status=200, **verbs):
        return client.json(f"/api/images/{id}", json.dumps(verbs), status, method="PATCH")

    with serving(swatches.path) as (_, address):
        client = Client(address)
        for id, supplier in enumerate(["Acme", "acme", "Zeta <b>", "Acme"]):
            edit(id, set={"supplier": supplier, "price": 10 * id}, add={"board": "Smith"})
        assert "board" not in edit(3, remove={"board": "smith"})["fields"]
        assert swatches.fields(2)[0]["price"] == "20"
        for verbs in ({"set": {"name": "x"}}, {"set": {"price": {}}}, {"set": 1}, {"drop": {}}, {"set": {"": 1}}):
            edit(0, 400, **verbs)
        (supplier,) = client.json("/api/fields?name=supplier&where=price<25")["fields"]
        assert supplier["commonest"] == [{"value": "Acme", "images": 2}, {"value": "Zeta <b>", "images": 1}]
        assert client.json("/api/listing?find=ACME+navy&order=latest") == {"ids": [1, 0], "total": 2, "notes": []}
        assert client.json("/api/listing?find=weave&count=1") == {
            "ids": swatches.ids()[36:37],
            "total": 12,
            "notes": [],
        }
        assert {hit["id"] for hit in client.json("/api/search?image=9&where=board=Smith")["hits"]} == {0, 1, 2}
        assert sum(each["size"] for each in client.json("/api/clusters?where=supplier=acme")["clusters"]) == 3
        for view in ("listing", "fields", "clusters", "clusters/0", "duplicates", "sheet"):
            refusal = client.json(f"/api/{view}?where=suplier=acme", status=400)
            assert "supplier" in refusal["error"]
            assert "gone" not in refusal

        status, sheet = client.send("/api/sheet?where=board=Smith&show=supplier&title=%3Ci%3E%22%0D%0A/")
        assert status == 200
        assert sheet.count(b"<img") == 3
        assert b"Zeta &lt;b&gt;" in sheet
        assert not re.search(b"<i>|price|navy-1|swatches", sheet)
        assert re.fullmatch(r"attachment; filename\*=UTF-8''[\w%]+\.html", client.headers["Content-Disposition"])


def test_duplicates_are_found_between_requests_and_follow_a_move():
    def answer(query):
        deadline = time.monotonic() + 120
        while (reply := client.send(f"/api/duplicates?wait=0&{query}"))[0] == 202:
            assert "done" in json.loads(reply[1])["progress"]
            assert time.monotonic() < deadline
        return json.loads(reply[1])

    shutil.copy(write_images("photos", range(3))[0], "photos/twin.png")
    with Catalog.create("catalog.h5", "quick") as catalog, serving("catalog.h5") as (_, address):
        client = Client(address)
        for name in ("twin.png", "moved.png"):
            os.rename("photos/twin.png", f"photos/{name}")
            catalog.sync() if len(catalog) else catalog.add("photos")
            (group,) = answer("")["groups"]
            assert [(each["name"], each["match"]) for each in group] == [("0.png", None), (name, "identical")]
        assert answer("where=name!=0.png")["groups"] == []
        assert "--match" in answer("match=colorway")["error"]


@needs_symlinks
def test_every_folder_that_is_offered_has_its_own_name_and_can_be_chosen(catalog):
    write_images("elsewhere/silk", [5, 6])
    for seed, root in enumerate(("acme/Images", "zeta/Images")):
        write_images(root, [seed])
        write_images(f"{root}/wool", [10 + seed])
    os.symlink(os.path.abspath("elsewhere"), "zeta/Images/linked")
    catalog.add(["acme/Images", "zeta/Images"])
    expected = {"acme/Images": 2, "acme/Images/wool": 1, "zeta/Images": 4, "zeta/Images/wool": 1}
    expected |= {"zeta/Images/linked": 2, "zeta/Images/linked/silk": 2}
    with serving(catalog.path) as (_, address):
        client = Client(address)
        for _ in range(2):
            folders = {each["name"]: each["id"] for each in client.json("/api/folders")["folders"]}
            found = {name: len(client.json(f"/api/search?image=0&folder={id}")["hits"]) for name, id in folders.items()}
            assert found == expected
            shutil.rmtree("elsewhere", ignore_errors=True)  # as when its drive is offline


def test_several_catalogs_answer_as_one():
    for name in ("plaid", "dots"):
        with Catalog.create(f"{name}.h5", "quick") as member:
            member.add(SWATCHES / name)
            member.set_fields(0, {f"{name}_code": "A"})
    with Catalogs(["plaid.h5", "dots.h5"]) as both, serving("plaid.h5", "-c", "dots.h5") as (_, address):
        client = Client(address)
        ids = client.json("/api/listing")["ids"]
        paths = [client.json(f"/api/images/{id}")["path"] for id in ids]
        assert len(set(ids)) == len(set(paths)) == 24
        assert client.send(f"/api/images/{ids[-1]}/thumbnail")[0] == 200
        hits = client.json(f"/api/search?image={ids[0]}&like={ids[-1]}&k=24")["hits"]
        assert [(hit["path"], hit["catalog"]) for hit in hits] == [
            (str(hit.path), str(hit.catalog))
            for hit in both.search(Held("plaid.h5", 0), 24, like=[Held("dots.h5", 11)])
        ]
        assert [hit["id"] for hit in hits] == [ids[paths.index(hit["path"])] for hit in hits]
        assert client.json("/api/match", Path(paths[-1]).read_bytes())["held"]["id"] == ids[-1]
        assert client.json("/api/listing?where=dots_code=A")["ids"] == [ids[12]]
        assert client.json("/api/listing?where=dots_code!=A")["total"] == 23
        assert client.send("/api/sheet?where=name~navy-1&show=dots_code")[1].count(b"<img") == 2
        dots = client.json("/api/catalog")["catalogs"][1]["id"]
        assert {
            each["images"][0]["catalog_name"] for each in client.json(f"/api/clusters?catalog={dots}")["clusters"]
        } == {"dots.h5"}
        assert client.json("/api/search?image=0", status=400)["gone"]


@pytest.mark.parametrize(("name", "other"), [("1.1", "1.10"), ("2024-05", "2024-05-12")])
def test_a_list_is_renamed_without_those_whose_names_equal_it_as_numbers_or_dates(swatches, name, other):
    for id, board in enumerate((name, other)):
        swatches.set_fields(id, add={"board": board})
    with serving(swatches.path) as (_, address):
        Client(address).json("/api/lists", json.dumps({"name": name, "to": "Hall"}), method="PATCH")
    assert [each["board"] for each in swatches.fields([0, 1])] == [["Hall"], [other]]


def test_undo_and_redo_take_whole_requests_in_their_order_across_catalogs():
    for name in "ab":
        with Catalog.create(f"{name}.h5", "quick") as member:
            member.add(write_images(name, [ord(name)]))
    with serving("a.h5", "-c", "b.h5") as (_, address):
        client = Client(address)
        ids = client.json("/api/listing")["ids"]

        def codes():
            return [client.json(f"/api/images/{id}")["fields"].get("code") for id in ids]

        states = [codes()]
        for code, some in {"both": ids, "first": ids[:1], "second": ids[1:]}.items():
            client.json("/api/images", json.dumps({"ids": some, "set": {"code": code}}), method="PATCH")
            states.append(codes())
        for verb, expected in (("undo", states[-2::-1]), ("redo", states[1:])):
            for state in expected:
                client.json(f"/api/{verb}", b"")
                assert codes() == state
