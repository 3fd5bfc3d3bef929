import os
import re
import shutil
import subprocess

import pytest

from tests.cluster import TIDEGATE, children_of, is_running
from tests.servers import needs_server


def test_the_demo_answers_on_both_urls_and_its_curl_line_works(tmp_path):
    needs_server("the demo's gateway and agent")
    if not shutil.which("curl"):
        pytest.skip("curl is not installed")
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([*TIDEGATE, "demo"], stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            shown = ""
            while "tidegate login" not in shown:
                line = demo.stdout.readline()
                assert line, shown
                shown += line
            servers = children_of(demo.pid)
            pasted = subprocess.run(
                re.search("curl .*", shown)[0], shell=True, capture_output=True, text=True
            )
        finally:
            demo.terminate()
    assert '"phone": "+26461221234", "country": "NA"' in shown
    assert "the same answer" in shown
    assert re.search(r"http://127.0.0.1:\d+/sign-in#link=\S{40}", shown)
    assert '"email":"you@example.com","phone":"+12025550188"' in pasted.stdout
    assert [is_running(each) for each in servers] == [False, False]
    assert (demo.returncode, list(tmp_path.iterdir())) == (0, [])
