"""A cell's repetitions share their equal parts in memory, and read back exactly as they were stored."""

import json

import pytest

from rtcbench.errors import InputError
from rtcbench.runfolder import store
from support.runs import edited, instance, scenario, write_run


@pytest.fixture
def folder(tmp_path):
    given = [{}, {}, {"cpus": [1, 2]}, {"cpus": [1]}, {"thread": None}, {"page_faults": 3}, {}]
    return write_run(
        tmp_path,
        [
            scenario("bare", instance(count=10, granted=granted), repetition=number, system={})
            for number, granted in enumerate(given, 1)
        ],
    )


def test_nothing_passes_from_one_repetition_to_the_next(folder):
    with edited(folder) as record:
        for each, value in zip(
            record["scenarios"], (1, True, 1.0, [1], [1, 2], {"a": 1}, {"b": 1}), strict=True
        ):
            each["parameters"] = {"axis": value}
            each["instances"][0]["task"]["of_a_later_release"] = value
        record["scenarios"][0]["system"] = {"a": "1", "b": "2"}
        record["scenarios"][1]["system"] = {"b": "2", "a": "1"}
    assert json.dumps(json.loads(store.read_run(folder).model_dump_json())) == json.dumps(record)


def test_equal_parts_are_held_once(folder):
    first, *others = store.read_run(folder).scenarios
    assert all(each.instances[0].task is first.instances[0].task for each in others)


def test_a_fault_is_named_with_its_place(folder):
    with edited(folder) as record:
        record["scenarios"][2]["verdict"] = "fine"
    with pytest.raises(InputError, match=r"scenarios\W2\W+verdict"):
        store.read_run(folder)
