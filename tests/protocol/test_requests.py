"""The table of requests, against its handlers and against the numbers that released agents know."""

from typing import get_type_hints

import pytest

from tidegate.protocol import requests
from tidegate.site.site import Site
from tidegate.tunnel import tunnel_pb2 as pb
from tidegate_agent.identity import Identity

TABLE = {name: each for name, each in vars(requests).items() if isinstance(each, requests.Request)}
RELEASED = """FOLLOW CHECK PREPARE STATUS_REPORT NEW_KEY CERTIFICATE START_RUN CANCEL_RUN DATASETS STEPS
    REGISTERED PROFILE SUGGEST PLUGIN_MODULES PREVIEW CALL_COUNTS EXPLAIN TRY_ENGINE"""


@pytest.mark.parametrize("name", TABLE)
def test_a_handler_takes_and_gives_the_types_of_its_entry(name):
    request = TABLE[name]
    types = get_type_hints(getattr(Identity if request.is_for_identity else Site, request.handler))
    assert types.pop("return") == request.reply
    assert list(types.values()) == ([] if request.message is type(None) else [request.message])


def test_no_number_is_used_twice():
    numbers = [*pb.Kind.values(), *(each.number for each in TABLE.values())]
    assert len(numbers) == len(set(numbers))


def test_released_requests_keep_their_numbers_and_their_bytes():
    for number, name in enumerate(RELEASED.split(), 3):
        assert pb.Frame(kind=TABLE[name].number).SerializeToString() == bytes([0x10, number])
