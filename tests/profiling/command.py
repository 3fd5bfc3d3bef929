"""The command line as a process of its own, with no gateway."""

import subprocess

from tests.cluster import TIDEGATE


def tidegate(*arguments, code=0):
    done = subprocess.run([*TIDEGATE, *map(str, arguments)], capture_output=True, text=True, timeout=120)
    assert done.returncode == code, done.stderr
    return done
