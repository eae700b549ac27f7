"""Adds up what the local stack uses, and prints tables of uses and their prices."""

import json
import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import boto3

from local_stack.client import Stack, require, wait_until
from local_stack.delivery import deliver

Column = dict[str, float]

BLOBS = 100
# US dollars a million: list prices for us-east-1, x86, and Standard storage at Google.
PRICES = {
    "API requests": 1.00,
    "Lambda invocations": 0.20,
    "Lambda ms at 256 MB": 16.6667 / 4 / 1000,
    "Lambda s at 1,024 MB": 16.6667,
    "DynamoDB write units": 0.625,
    "DynamoDB read units": 0.125,
    "SQS requests": 0.40,
    "Log bytes": 0.50 * 1e6 / 2**30,
    "GCS GETs": 0.40,
    "GCS PATCHes": 5.00,
    "GCS listings": 5.00,
    "MB out of Google": 0.12 * 1e12 / 2**30,
    # Assuming 2 KB each: published and delivered at $40 a TiB, and sent out of Google at $0.12 a GiB.
    "Pub/Sub pushes": 2e9 * (2 * 40 / 2**40 + 0.12 / 2**30),
}
# Assumed, since an emulator's timings say nothing about Lambda's.
MILLISECONDS = {"update-handler": 40, "sync-worker": 200}
METERED_FUNCTIONS = (*MILLISECONDS, "scanner")


class Meter:
    """Drives the stack, with delivery off so that the batches are known, and adds up what it uses."""

    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.uses: Counter[str] = Counter()
        self.requests = (stack.directory / "requests.jsonl").open()
        self.logs = [(stack.directory / f"logs/{name}.log").open("rb") for name in METERED_FUNCTIONS]
        self.index_entries: dict[str, tuple[str, ...] | None] = {}

    def send(self, body: Any) -> None:
        require(self.stack.send(body)[0] == 202, "the change is accepted")
        self.uses["API requests"] += 1
        self.invoked("update-handler")

    def upload(self, key: str, headers: dict[str, str]) -> None:
        """Uploads an object, and waits until its notification is acknowledged."""
        before = self.stack.control("GET", "pushes")
        self.stack.upload_as_browser(key, headers)
        wait_until("the push is answered", lambda: self.stack.control("GET", "pushes") != before)
        self.uses.update(["Pub/Sub pushes", "API requests"])
        self.invoked("update-handler")

    def work(self, batch_size: int = 10, deferred: int = 0) -> None:
        """Delivers the visible messages. The worker must defer exactly `deferred` of them."""

        def invoke(event: Any) -> Any:
            self.invoked("sync-worker")
            worker = self.stack.resources["SyncWorker"]
            answer = json.load(boto3.client("lambda").invoke(FunctionName=worker, Payload=json.dumps(event))["Payload"])
            # Lambda's own receive, and its delete if any message is done.
            self.uses["SQS requests"] += 1 + (len(answer["batchItemFailures"]) < len(event["Records"]))
            return answer

        _, failed = deliver(self.stack.exports["BLOBSYNC_LIVE_QUEUE_URL"], invoke, batch_size)
        require(failed == deferred, f"the worker defers {deferred} messages, not {failed}")

    def send_each(self, bodies: list[Any]) -> None:
        for body in bodies:
            self.send(body)
            self.work()

    def invoked(self, function: str) -> None:
        self.uses["Lambda invocations"] += 1
        self.uses["Lambda ms at 256 MB"] += MILLISECONDS[function]

    def write_units(self, request: dict[str, Any]) -> int:
        """A unit for each KB of the item, and one for each index entry that comes, goes or changes."""
        item = {name: next(iter(value.values())) for name, value in request["body"]["Item"].items()}
        units = math.ceil(sum(len((name + value).encode()) for name, value in item.items()) / 1024)
        if request["error"]:
            return units
        before = self.index_entries.get(item["id"])
        after = (item["listing"], item["since"], item["due"]) if "listing" in item else None
        self.index_entries[item["id"]] = after
        moved = before is not None and after is not None and before[:2] != after[:2]
        return units + (before != after) + moved

    def take(self) -> Counter[str]:
        """What has been used since the last call. The tests' and the sweeper's requests are left out."""
        keys = {
            line.split()[1]
            for name in METERED_FUNCTIONS
            for line in (self.stack.directory / "processes" / name).read_text().splitlines()
        }
        for request in map(json.loads, self.requests):
            if request["access_key"] not in keys:
                continue
            if request["operation"] == "PutItem":
                self.uses["DynamoDB write units"] += self.write_units(request)
            elif request["operation"] == "BatchGetItem":
                (read,) = request["body"]["RequestItems"].values()
                self.uses["DynamoDB read units"] += len(read["Keys"])
            else:
                require(request["service"] == "sqs", f"{request['operation']} has a price")
                self.uses["SQS requests"] += 1
        self.uses["Log bytes"] += sum(len(log.read()) for log in self.logs)
        counts = self.stack.control("GET", "counts")
        self.uses["GCS GETs"] = sum(counts.get("GET", {}).values())
        self.uses["GCS PATCHes"] = sum(counts.get("PATCH", {}).values())
        self.uses["GCS listings"] = sum(counts.get("LIST", {}).values())
        self.stack.control("DELETE", "calls")
        uses, self.uses = self.uses, Counter()
        return uses


def column(meter: Meter, run: Callable[[], None]) -> Column:
    """What a run of BLOBS changes or uploads uses for each."""
    meter.take()
    run()
    return {use: total / BLOBS for use, total in meter.take().items()}


def print_table(heading: str, total: str, columns: dict[str, Column], times: float = 1e6) -> None:
    """The last row is the price of `times` as much as each column uses."""

    def row(*cells: str) -> None:
        print(f"| {' | '.join(cells)} |")

    row(heading, "$ a million", *columns)
    row("---", *["---:"] * (len(columns) + 1))
    for use, price in PRICES.items():
        counts = [round(uses.get(use, 0), 2) for uses in columns.values()]
        if any(counts):
            row(use, f"{price:,.6g}" if price >= 1 else f"{price:.3g}", *(f"{count:,.10g}" for count in counts))
    totals = [sum(count * PRICES[use] for use, count in uses.items()) * times / 1e6 for uses in columns.values()]
    row(f"**{total}**", "", *(f"**${each:.{2 if each >= 1 else 3}f}**" for each in totals))
    print()
