"""A hook, as a command and as a function. It waits until a file with the node's name exists."""

import json
import sys
import time
from pathlib import Path

FOLDER = Path("the test's folder")


def handler(question, _context=None):
    with (FOLDER / "questions").open("a") as log:
        log.write(json.dumps(question) + "\n")
    while (FOLDER / "hang").exists():
        time.sleep(0.2)
    if (FOLDER / question["node"]).exists():
        return {"answer": "proceed"}
    return {"answer": "wait", "reason": "2 shards\x1b[2J are moving"}


if __name__ == "__main__":
    reply = handler(json.load(sys.stdin))
    print(reply.get("reason", ""))
    sys.exit(0 if reply["answer"] == "proceed" else 75)
