"""Asks the gate, as a command and as a function, about a real Prometheus: `make test-examples`."""

import base64
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar
from unittest import mock
from urllib.parse import urlencode
from urllib.request import urlopen

import gate

HERE = Path(__file__).resolve().parent
TOOLS = Path(os.environ.get("NODEROLL_TOOLS") or HERE.parents[1] / ".tools")
PATIENCE = 120
QUESTION = {
    "at": "beforeDrain",
    "cluster": "prod",
    "rollId": "roll-1",
    "group": "kafka",
    "instance": "i-0123",
    "node": "ip-10-0-0-1.ec2.internal",
    "zone": "us-east-1a",
}
ODD_NAME = "a\"b'c`d\\e (f) #$zone"
METRICS = f"""\
calm 0
busy 3
broken NaN
lag{{broker="1"}} 0
lag{{broker="2"}} 7
placed{{c="prod",g="kafka",i="i-0123",n="ip-10-0-0-1.ec2.internal",z="us-east-1a"}} 1
named{{node={json.dumps(ODD_NAME)}}} 1
split{{store="remote"}} 0
"""


class Exporter(BaseHTTPRequestHandler):
    """Serves the metrics and, under /STATUS, what a proxy in front of Prometheus might."""

    behind = 0
    logins: ClassVar[list[str | None]] = []

    def do_GET(self) -> None:
        if self.path == "/metrics":
            # With timestamps, a scrape that times out on a busy machine makes no series stale.
            now, lines = time.time_ns() // 10**6, [*METRICS.splitlines(), f"behind {self.behind}"]
            status, body = 200, "".join(f"{line} {now}\n" for line in lines)
        else:
            self.logins.append(self.headers["Authorization"])
            status, body = int(self.path.split("/")[1]), "<html>Sign in</html>"
        self.send_response(status)
        if status == 302:
            self.send_header("Location", "/200")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def until(what: str, attempt: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not attempt():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.1)


class GateTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        program = TOOLS / "bin" / "prometheus"
        if not program.exists():
            raise AssertionError(f"{program} is missing; run `make tools`")
        # Without the caller's proxy, or their own Prometheus and token.
        cls.enterClassContext(mock.patch.dict(os.environ, {"no_proxy": "*"}, clear=True))
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))

        exporter = cls.enterClassContext(ThreadingHTTPServer(("127.0.0.1", 0), Exporter))
        threading.Thread(target=exporter.serve_forever, daemon=True).start()
        cls.addClassCleanup(exporter.shutdown)
        cls.exporter = f"127.0.0.1:{exporter.server_port}"

        config = {
            "global": {"scrape_interval": "1s"},
            "scrape_configs": [
                {"job_name": "test", "static_configs": [{"targets": [cls.exporter]}]}
            ],
            # The exporter refuses these reads, which makes a result partial.
            "remote_read": [
                {
                    "url": f"http://{cls.exporter}/read",
                    "read_recent": True,
                    "required_matchers": {"store": "remote"},
                }
            ],
        }
        (folder / "prometheus.yml").write_text(json.dumps(config))
        log = folder / "log"
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{free.getsockname()[1]}"
        cls.url = f"http://{address}"
        with log.open("w") as output:
            server = subprocess.Popen(
                [program, f"--web.listen-address={address}"],
                cwd=folder,
                stdout=output,
                stderr=output,
            )
        cls.addClassCleanup(server.wait)
        cls.addClassCleanup(server.kill)

        def is_ready() -> bool:
            if server.poll() is not None:
                raise AssertionError(f"Prometheus ended:\n{log.read_text()}")
            return "Server is ready" in log.read_text()

        until("Prometheus to start", is_ready)
        cls.set_behind(0)

    @classmethod
    def set_behind(cls, value: int) -> None:
        def is_scraped() -> bool:
            query = urlencode({"query": f"behind == {value}"})
            with urlopen(f"{cls.url}/api/v1/query?{query}", timeout=PATIENCE) as reply:
                return bool(json.load(reply)["data"]["result"])

        Exporter.behind = value
        until("a scrape", is_scraped)

    def run_command(self, *words: str, question: str = "") -> tuple[str, str]:
        # Its first line finds this Python.
        path = {"PATH": str(Path(sys.executable).parent)}
        done = subprocess.run(
            [HERE / "gate.py", *words],
            input=question,
            env={**os.environ, **path},
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        output = done.stdout + done.stderr
        self.assertEqual(len(output.splitlines()), 1, output)
        return {0: "proceed", 75: "wait"}.get(done.returncode, "fail"), output

    def call_function(self, query: str, url: str, question: dict[str, str]) -> tuple[str, str]:
        with mock.patch.dict(os.environ, PROMETHEUS_URL=url, QUERY=query):
            reply = gate.handler(question, None)
        return reply["answer"], reply.get("reason", "")

    def expect(self, answer: str, query: str, reason: str = "", url: str = "", **said: str) -> None:
        url, question = url or self.url, QUESTION | said
        asks = {
            "command": lambda: self.run_command(
                "--url", url, "--query", query, question=json.dumps(question)
            ),
            "function": lambda: self.call_function(query, url, question),
        }
        for form, ask in asks.items():
            with self.subTest(form=form, query=query):
                given, words = ask()
                self.assertEqual(given, answer, words)
                self.assertIn(reason, words)
                self.assertNotIn("s3cret", words)

    def test_waits_while_the_metric_is_bad_and_proceeds_once_it_is_good(self) -> None:
        for behind, answer, reason in (4, "wait", "false for 1 of 1"), (0, "proceed", ""):
            self.set_behind(behind)
            self.expect(answer, "sum(behind) == 0", reason)

    def test_waits_for_an_absent_metric(self) -> None:
        self.expect("wait", "sum(missing) == 0", "no data")
        self.expect("wait", "calm == 0 and missing == 0", "absent")

    def test_a_comparison_must_hold_for_every_series(self) -> None:
        self.expect("wait", "lag == 0", "false for 1 of 2")
        self.expect("wait", '((lag{broker!="or"} == 0)) # not > 0', "false for 1 of 2")
        self.expect("proceed", "lag < 10")
        self.expect("proceed", "count(lag == 0) >= 1")

    def test_other_conditions_hold_when_they_give_a_result(self) -> None:
        self.expect("proceed", "(calm == 0) and (busy == 3)")
        self.expect("proceed", "absent(missing)")
        self.expect("wait", "absent(busy)")

    def test_bool_is_read_as_true_or_false(self) -> None:
        self.expect("proceed", "calm == bool 0")
        self.expect("wait", "busy ==BOOL 0", "false")
        self.expect("proceed", "sum(calm > bool 0) == 0")
        self.expect("fail", "calm == bool 0 and busy == bool 0", "leave it out")

    def test_waits_for_a_value_that_is_no_number(self) -> None:
        for query in "broken != 0", "broken != bool 0", "busy / calm > 1":
            self.expect("wait", query, "NaN or infinite")

    def test_waits_for_a_partial_result_or_a_query_that_cannot_run(self) -> None:
        self.expect("wait", 'split{store="remote"} == 0', "partial")
        self.expect("wait", "calm == on() lag", "cannot run")

    def test_fails_on_a_bad_query(self) -> None:
        self.expect("fail", "sum(calm) == == 0", "parse error")
        self.expect("fail", 'sum(lag{broker!="1"})', "no condition")
        self.expect("fail", "scalar(missing) != bool 0", "scalar")
        self.expect("fail", "(busy == 0)[5m:]", "matrix")
        self.expect("fail", "", "--query")

    def test_fills_in_the_question(self) -> None:
        query = 'placed{c="$cluster",g="${group}",i="$instance",n="$node",z="$zone"} == 1'
        self.expect("proceed", query)
        self.expect("wait", query, 'n="other"', node="other")
        self.expect("fail", 'absent(placed{n="$nodes"})', "$nodes is none of")
        self.expect("fail", 'absent(placed{n="$node"})', "has no node", node="")

    def test_a_name_stays_text(self) -> None:
        for matcher in '="$node"', "='$node'", "=`$node`", '=~"$node.*"':
            self.expect("proceed", f"named{{node{matcher}}} == 1", node=ODD_NAME)
        self.expect("wait", 'named{node="$node"} == 1', "no data", node='"} or named{a="')
        self.expect("wait", 'named{node=~"$node"} == 1', "no data", node=".*")

    def test_waits_while_prometheus_is_down_or_slow(self) -> None:
        with socket.socket() as silent:
            silent.bind(("127.0.0.1", 0))
            host = f"127.0.0.1:{silent.getsockname()[1]}"
            url = f"http://me:s3cret@{host}"
            self.expect("wait", "calm == 0", f"no answer from Prometheus at {host}", url)
            silent.listen()
            with mock.patch.object(gate, "TIMEOUT", 0.1):
                answer, reason = self.call_function("calm == 0", url, QUESTION)
        self.assertEqual(answer, "wait")
        self.assertIn("timed out", reason)

    def test_waits_for_a_reply_that_is_not_from_prometheus(self) -> None:
        self.expect("wait", "calm == 0", "HTTP 503", f"http://{self.exporter}/503")
        self.expect("wait", "calm == 0", "check the URL", f"http://{self.exporter}/200")

    def test_sends_credentials_only_to_the_url_and_never_prints_them(self) -> None:
        Exporter.logins.clear()
        self.expect("fail", "calm == 0", "HTTP 401", f"http://me:s3cret%2F@{self.exporter}/401")
        with mock.patch.dict(os.environ, PROMETHEUS_TOKEN="s3cret\n"):
            self.expect("wait", "calm == 0", url=f"http://{self.exporter}/302")
        basic = f"Basic {base64.b64encode(b'me:s3cret/').decode()}"
        self.assertEqual(Exporter.logins, [basic] * 2 + ["Bearer s3cret", None] * 2)

        with mock.patch.dict(os.environ, PROMETHEUS_TOKEN="s3cret\nmore"):
            self.expect("fail", "calm == 0", "PROMETHEUS_TOKEN")
        for url in f"http://127.0.0.1:s3cret/@{self.exporter}", f"{self.url}?key=s3cret":
            self.expect("fail", "calm == 0", "--url", url)

    def test_a_misused_command_lets_no_node_pass(self) -> None:
        for word in "--help", f"http://me:s3cret@{self.exporter}":
            usage = "usage: gate.py [--url URL] [--query QUERY]\n"
            self.assertEqual(self.run_command(word), ("fail", usage))
        words = "--url", self.url, "--query", "calm == 0"
        self.assertEqual(self.run_command(*words, question="{")[0], "fail")
