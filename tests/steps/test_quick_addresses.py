"""The quick ways to parse an address give what `usaddress.parse` and the general rules give."""

import csv
import pickle
import random
from xml.etree import ElementTree

import numpy as np
import pytest
import usaddress
from hypothesis import given
from hypothesis import strategies as st

from tests.engines.running import ENGINES, on_rows, plan_of
from tidegate.steps.address_parts import address_parts, unescaped
from tidegate.steps.address_tagger import batch_labels
from tidegate.steps.address_tagger import labels as address_labels
from tidegate.steps.address_tagger.batch_labels import labels_of_each
from tidegate.steps.address_tagger.labels import kind_of, labels_of
from tidegate.steps.address_tagger.model import model
from tidegate.steps.parse_address import PARSE
from tidegate.steps.usual_addresses import plain_words, usual_parts

# For each place in an address: how often it is filled, its usual texts, and its awkward ones.
PLACES = [
    (0.05, "Acme Inc,|c/o Ann Lee", "Corner of|Block|near"),
    (0.9, "1|12|340|5600|78901", "12B|5th|12 1/2|One|12 - 14|45-18|007|１２"),
    (0.3, "N|South|W.|N.E.", "North West|N. W.|No."),
    (0.9, "Main|Oak|Martin Luther King|42nd|O'Neil", "North|Elm and Oak|A/B|N.Main|1.5 Mile|Peña|5th at"),
    (0.9, "St|Street,|Ave.,|Road|Blvd,", "St NW|Court Street|Hwy 9|St & Elm St|St &amp; Elm|St between"),
    (0.3, "Apt 4,|Suite 200|#12,|# 7|Unit B.", "Rear,|Apt #4 # 5|Bldg 2 Fl 3|2000|Blk of|SW1A 2AA|(rear)"),
    (0.8, "Boston,|Salem|New York,|St. Paul,", "Rear, Salem,|Perth|Salem,,|Salem;|Paris, France|#3 Town"),
    (0.8, "MA|OR|New York|Minn.|N.Y.,", "Ontario|WA|ma|Georgia|XX"),
    (0.8, "02134|97301|10036-1200|55101", "2134|6000|021341234|02134 1234|02134.|02134-|60637-1755"),
    (0.1, "USA|United States", "India|Canada,|Attn Bo|K1A 0B1"),
]
BOXES = ["PO Box 5,", "P.O. Box 120", "Post Office Box 7", "Box #9", "RR 2 Box 40", "P. O. B. 3"]


def made_addresses(count):
    chance = random.Random(0)
    known = sorted(each.removeprefix("word:") for each in model().weights if each.startswith("word:"))
    for _ in range(count):
        pieces = []
        for share, usual, awkward in PLACES:
            [choices] = chance.choices([usual.split("|"), awkward.split("|"), known], [16, 2, 1])
            pieces.append(chance.choice(choices) if chance.random() < share else "")
        if chance.random() < 0.1:
            pieces[1:6] = [chance.choice(BOXES)]
        text = chance.choices([" ", "  ", ", ", "\n"], [30, 1, 1, 1])[0].join(filter(None, pieces))
        yield chance.choice([str, str, str.upper, str.lower, lambda text: text.replace(",", "")])(text)


def assert_same_as_library(texts):
    """Gives the share of the texts that take the short cut for usual addresses."""
    labelled = [usaddress.parse(unescaped(text)) for text in texts]
    words = [[word for word, _ in each] for each in labelled]
    labels = [tuple(label for _, label in each) for each in labelled]
    assert list(map(labels_of, words)) == labels
    assert labels_of_each(words) == labels
    for standardize in (False, True):
        rows = [(text, standardize) for text in texts]
        expected = [
            address_parts(unescaped(text), each, standardize)
            for text, each in zip(texts, labelled, strict=True)
        ]
        assert [PARSE(*row) for row in rows] == expected
        assert PARSE.many(rows) == expected
    usual = [
        plain_words(text) and usual_parts(text, *each, False)
        for text, *each in zip(texts, words, labels, strict=True)
    ]
    return sum(map(bool, usual)) / len(texts)


def test_made_up_addresses():
    assert 0.3 < assert_same_as_library(list(made_addresses(4200))) < 0.7


@given(st.text("019aNSst .,;#&()-/'½٣é\n\0", max_size=12), st.sampled_from(["{}", "12 {} St, Salem MA"]))
def test_any_signs(text, around):
    assert_same_as_library([around.format(text)] * 12)


def test_a_number_has_the_kind_of_its_stand_in():
    codes = [each.removeprefix("word:") for each in model().weights if each.startswith("word:")]
    numbers = [*map(str, range(1100)), "000", "0070", "1" + "0" * 17, "²0", "٣0"]
    for word in [*codes, *numbers, *(f"02130-{last:04}" for last in range(101))]:
        assert kind_of(word) is address_labels._described(word), word


def joined(path, *columns):
    with path.open(newline="", encoding="utf-8") as file:
        lines = ([each.format_map(row).strip() for each in columns] for row in csv.DictReader(file))
        return sorted({", ".join(filter(None, line)) for line in lines})


def test_the_addresses_that_the_model_was_trained_on(shared_data):
    addresses = ElementTree.parse(shared_data / "usaddress" / "labeled.xml").getroot()
    assert assert_same_as_library([" ".join(word.text for word in each) for each in addresses]) > 0.6


def test_the_addresses_of_breweries_in_all_countries(shared_data):
    columns = ("{address_1}", "{address_2}", "{city}", "{state_province} {postal_code}", "{country}")
    every_third = joined(shared_data / "breweries" / "breweries.csv", *columns)[::3]
    assert assert_same_as_library(every_third) > 0.55


def test_the_addresses_of_childcare_sites(shared_data):
    path = shared_data / "childcare" / "csv_example_input_with_true_ids.csv"
    assert assert_same_as_library(joined(path, "{Address} {Zip}")) > 0.9


def test_labellings_that_score_nearly_alike_are_left_to_the_tagger():
    scores = np.zeros((2, 2, len(model().labels)), np.float32)
    scores[:, :, 0] = 50
    transitions = batch_labels._transitions()
    scores[0, :, 1] = 50 + transitions[0, 0] - transitions[1, 0] + np.array([0.001, 1])
    labels, is_clear = batch_labels._best_labels(scores)
    assert (labels[:, 1].tolist(), is_clear.tolist()) == ([1, 0], [False, True])


def test_the_remembered_words_are_bounded(monkeypatch):
    monkeypatch.setattr(address_labels, "_MOST_WORDS", 10)
    labels_of([f"bounded{index}" for index in range(50)])
    assert len(kind_of.__self__) <= 10


def test_the_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(PARSE)) == PARSE


@pytest.mark.parametrize("run", [each for each in ENGINES if each is not on_rows])
def test_a_batch_gives_what_single_records_give(run):
    plan = plan_of({"s": "text"}, [{"parse_address": {"column": "s", "standardize": True}}])
    records = [{"s": text} for text in [None, " ", *made_addresses(400)]]
    assert run(plan, records) == on_rows(plan, records)
