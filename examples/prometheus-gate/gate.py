#!/usr/bin/env python3
"""A noderoll hook that holds a node until a Prometheus query is true. See README.md."""

from __future__ import annotations

import argparse
import base64
import contextlib
import json
import math
import os
import re
import sys
from http.client import HTTPException
from typing import Any, NoReturn
from urllib.error import HTTPError
from urllib.parse import unquote, urlencode, urlsplit
from urllib.request import Request, urlopen

# Up to three queries must fit in the 30 seconds that a hook gets.
TIMEOUT = 9.0
EXIT_CODES = {"proceed": 0, "wait": 75, "fail": 1}
VARIABLES = ("node", "group", "zone", "instance", "cluster")
STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`"""
COMPARISON = r"(?i)([=!]=|[<>]=?)(\s*bool\b)?"


class Hold(Exception):
    """Its arguments are the answer, "wait" or "fail", and the reason."""


def fill(query: str, question: dict[str, Any]) -> str:
    """Puts the question's values into the query's strings, and drops its comments."""

    def value(name: str, in_regex: bool) -> str:
        if name not in VARIABLES:
            raise Hold("fail", f"${name} is none of ${', $'.join(VARIABLES)}")
        text = question.get(name)
        if not text or not isinstance(text, str):
            raise Hold("fail", f"the query uses ${name}, but the question has no {name}")
        text = re.escape(text) if in_regex else text
        return re.sub(r"""[\\"'\n]""", lambda it: f"\\x{ord(it[0]):02x}", text)

    def string(match: re.Match[str]) -> str:
        operator, text = match[1] or "", match[2]
        if not text:
            return ""
        if text.startswith("`"):  # Such a string has no escapes.
            text = json.dumps(text[1:-1], ensure_ascii=False)
        variable = r"\$(?:\{([a-zA-Z]\w*)\}|([a-zA-Z]\w*))"
        return operator + re.sub(variable, lambda it: value(it[1] or it[2], bool(operator)), text)

    return re.sub(rf"([=!]~\s*)?({STRING})|#.*", string, query).strip()


def blank(pattern: str, text: str) -> str:
    """Hides what matches, from the inside out, and keeps the rest in its place."""
    while re.search(pattern, text):
        text = re.sub(pattern, lambda it: " " * len(it[0]), text)
    return text


def forms(query: str) -> tuple[str, str | None]:
    """Gives the query as a filter and, if it is one comparison, with `bool` too.

    A filter hides the series for which it is false, and `bool` hides a NaN.
    """
    code = blank(r"\{[^{}]*\}", blank(STRING, query))
    if not re.search(rf"{COMPARISON}|\b(unless|absent|absent_over_time)\b", code):
        raise Hold("fail", f"the query is no condition; add one, such as == 0: {query}")
    outer = blank(r"\([^()]*\)", code)
    if not outer.strip() and code.startswith("(") and code.endswith(")"):
        return forms(query[1:-1].strip())
    found = list(re.finditer(COMPARISON, outer))
    if len(found) == 1 and not re.search(r"(?i)\b(and|or|unless)\b", outer):
        left, right = query[: found[0].end(1)], query[found[0].end() :]
        return left + right, f"{left} bool {right}"
    if any(it[2] for it in re.finditer(COMPARISON, code)):
        raise Hold("fail", f"with bool here, false would count as true; leave it out: {query}")
    return query, None


def request_for(url: str, query: str) -> Request:
    # No reason quotes the URL or the token, since reasons end up in logs and reports.
    try:
        parts = urlsplit(url.strip())
        is_plain = re.fullmatch(r"(?i)https?://([^/?#]*@)?[\w.:\[\]-]+(/[\w./~%:-]*)?", url.strip())
        if not is_plain or not url.isascii() or parts.port == 0:
            raise ValueError
    except ValueError:
        form = "http[s]://[user:password@]host[:port][/path], with the password percent-encoded"
        raise Hold("fail", f"give --url or PROMETHEUS_URL as {form}") from None
    login, _, host = parts.netloc.rpartition("@")
    path = f"{parts.path.rstrip('/')}/api/v1/query?{urlencode({'query': query})}"
    request = Request(f"{parts.scheme}://{host}{path}")
    # Unredirected, so that no other host is sent them.
    if token := os.environ.get("PROMETHEUS_TOKEN", "").strip():
        if not re.fullmatch(r"[!-~]+", token):
            raise Hold("fail", "PROMETHEUS_TOKEN must be one word, without Bearer")
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    elif login:
        basic = base64.b64encode(unquote(login).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {basic}")
    return request


def refusal(error: HTTPError) -> Hold:
    if error.code in (401, 403):
        return Hold("fail", f"HTTP {error.code}; check the URL's login or PROMETHEUS_TOKEN")
    with error, contextlib.suppress(OSError, HTTPException, ValueError, LookupError, TypeError):
        reply = json.load(error)
        if reply["errorType"] == "bad_data":
            return Hold("fail", f"Prometheus rejects the query: {reply['error']}")
        # Such as series that clash for a while, after a pod has moved.
        return Hold("wait", f"Prometheus cannot run the query: {reply['error']}")
    return Hold("wait", f"HTTP {error.code} from Prometheus; check its health and the URL")


def values(url: str, query: str) -> list[float]:
    request = request_for(url, query)
    try:
        with urlopen(request, timeout=TIMEOUT) as response:
            reply = json.load(response)
        if (kind := reply["data"]["resultType"]) != "vector":
            raise Hold("fail", f"the query gives a {kind}; compare series, as in sum(metric) == 0")
        if reply.get("warnings"):
            raise Hold("wait", f"the result may be partial: {reply['warnings'][0]}")
        return [float(series["value"][1]) for series in reply["data"]["result"]]
    except HTTPError as error:
        raise refusal(error) from None
    except OSError as error:
        cause = getattr(error, "reason", error)
        raise Hold("wait", f"no answer from Prometheus at {request.host}: {cause}") from None
    except (HTTPException, ValueError, LookupError, TypeError):
        raise Hold("wait", f"{request.host} sent no result of a query; check the URL") from None


def check(url: str, query: str) -> None:
    if not query:
        raise Hold("fail", "give --query or QUERY")
    as_filter, as_bool = forms(query)
    # As written first, so that an error is about the operator's own text.
    result = values(url, query)
    if as_bool:
        truths = values(url, as_bool)
        if not truths:
            raise Hold("wait", f"no data; check the metric's name, labels and scrapes: {query}")
        if 0 in truths:
            raise Hold("wait", f"false for {truths.count(0)} of {len(truths)} series: {query}")
        if as_filter != query:
            result = values(url, as_filter)
    if not result:
        raise Hold("wait", f"false, or a metric is absent: {query}")
    if not all(map(math.isfinite, result)):
        raise Hold("wait", f"NaN or infinite, as after a division by zero: {query}")


def decide(url: str, query: str, question: object) -> dict[str, str]:
    try:
        if not isinstance(question, dict):
            raise Hold("fail", "the question is no JSON object")
        check(url, fill(query, question))
    except Hold as hold:
        # Of a command's output, only the last line counts.
        return {"answer": hold.args[0], "reason": " ".join(hold.args[1].split())}
    return {"answer": "proceed"}


def handler(event: object, context: object) -> dict[str, str]:
    return decide(os.environ.get("PROMETHEUS_URL", ""), os.environ.get("QUERY", ""), event)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # The message may quote a URL with its password.
        self.exit(2, self.format_usage())


def main() -> int:
    # The usual --help exits with 0, which means proceed.
    parser = Parser(add_help=False)
    parser.add_argument("--url", default=os.environ.get("PROMETHEUS_URL", ""))
    parser.add_argument("--query", default=os.environ.get("QUERY", ""))
    arguments = parser.parse_args()
    try:
        question = {} if sys.stdin.isatty() else json.loads(sys.stdin.read().strip() or "{}")
    except ValueError:
        question = None
    reply = decide(arguments.url, arguments.query, question)
    print(reply.get("reason", "proceed"))
    return EXIT_CODES[reply["answer"]]


if __name__ == "__main__":
    sys.exit(main())
