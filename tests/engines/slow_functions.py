"""Functions that step processes can import, and that are slow enough to be sent there."""

import os
import signal
import time
from pathlib import Path


def _work():
    end = time.thread_time() + 0.0001
    while time.thread_time() < end:
        pass


def with_place():
    def function(number):
        _work()
        if number == "bad":
            raise ZeroDivisionError
        if number == "fatal":
            os.kill(os.getpid(), signal.SIGKILL)
        return number, os.getpid(), os.nice(0)

    return function


def stuck_in_another_process(parent, folder):
    def function(number):
        _work()
        if os.getpid() != parent:
            Path(folder, f"{os.getpid()}.pid").touch()
            time.sleep(600)

    return function
