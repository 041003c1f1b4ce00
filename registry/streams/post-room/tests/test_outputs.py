import csv
import json
from pathlib import Path


def check_loading(step: int, van: int) -> None:
    found = json.loads(Path(f"/app/task_{step:03}_output.json").read_text())["parcels"]
    parcels = csv.DictReader(Path(f"/root/data/van-{van}.csv").read_text().splitlines())
    wanted = [parcel["id"] for parcel in sorted(parcels, key=lambda it: -float(it["kg"]))]
    assert found == wanted, "heavier parcels are loaded before lighter ones"


def test_task007_output_exists() -> None:
    check_loading(7, van=1)


def test_task008_output_exists() -> None:
    check_loading(8, van=2)


def test_task014_output_exists() -> None:
    check_loading(14, van=3)
