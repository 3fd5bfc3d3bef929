"""Steady calls, each of which must get its own answer."""

import itertools
import threading
import time

import httpx

from tests.cluster import eventually

DOCUMENTS = """
kind: pipeline
name: shout
inputs: {rows: {columns: {id: text, word: text}}}
steps: [change_case: {columns: [word], to: upper}]
---
{kind: service, name: shout, pipeline: shout, engine: plant-1}
"""


class Callers:
    """Nothing is retried. With `large`, every eighth call is sent in chunks, and goes to a worker."""

    def __init__(self, url, tls, token, callers=8, pause=0.02, seconds=600, large=True, service="shout"):
        self.answered, self.failures, self._tls, self._large = 0, [], tls, large
        self._url, self._headers = f"{url}/v1/api/services/{service}", {"Authorization": f"Bearer {token}"}
        self._numbers, self._pause, self._until = itertools.count(), pause, time.monotonic() + seconds
        self._threads = [threading.Thread(target=self._call, daemon=True) for _ in range(callers)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self.go_on()

    def __exit__(self, *_):
        self._until = 0
        for thread in self._threads:
            thread.join()

    def go_on(self, calls=50):
        goal = self.answered + calls
        eventually(lambda: self.failures or self.answered >= goal)
        assert not self.failures, (self._url, self.failures)
        return self

    def _call(self):
        with httpx.Client(headers=self._headers, verify=self._tls, trust_env=False, timeout=60) as http:
            while time.monotonic() < self._until and len(self.failures) < 20:
                number = next(self._numbers)
                word = f"call{number}" * (20_000 if self._large and not number % 8 else 1)
                try:
                    answer = http.post(self._url, json={"records": [{"id": str(number), "word": word}]})
                    if answer.json().get("records") == [{"id": str(number), "word": word.upper()}]:
                        self.answered += 1
                    else:
                        self.failures.append(f"{number}: {answer.status_code} {answer.text[:200]}")
                except (httpx.HTTPError, ValueError) as error:
                    self.failures.append(f"{number}: {error!r}")
                time.sleep(self._pause)
