"""What scripts/cost runs: each kind of change, upload, notification and scan, on the local stack."""

import random
import string
import sys
from datetime import datetime, timezone
from typing import Any

from cost_meter import BLOBS, Column, Meter, column, print_table
from local_stack import BUCKET
from local_stack.client import Stack, private_stack, require, wait_until

FILENAME = "quarterly-report.pdf"
CUSTOM = {"tenant": "acme"}
BLOB = {"filename": FILENAME, "content_type": "application/pdf", "metadata": {"custom": CUSTOM}}
DISPOSITION = f"inline; filename=\"{FILENAME}\"; filename*=UTF-8''{FILENAME}"
SCANNED_OBJECTS = 100_000
# Assumed: a scan's speed on Lambda, and an object's share of a compressed listing.
OBJECTS_A_SECOND = 10_000
LISTED_BYTES = 100


def keys(group: str) -> list[str]:
    """Keys as long as Rails's."""
    return [f"{group}{number}".ljust(28, "x") for number in range(BLOBS)]


def changes(stack: Stack, group: str, stored: dict[str, Any] | None = None) -> list[dict[str, Any]]:
    """A change for each of a group of new objects, which have the `stored` fields."""
    fields = stored or {"contentType": "text/plain"}
    stack.control("POST", f"buckets/{BUCKET}/objects", [{"name": key, **fields} for key in keys(group)])
    return [{"key": key, **BLOB} for key in keys(group)]


def measure_changes(meter: Meter) -> dict[str, Column]:
    def send_bursts() -> None:
        for change in changes(meter.stack, "burst")[: BLOBS // 10]:
            for edit in range(10):
                meter.send({**change, "metadata": {"custom": {"edit": edit}}})
            meter.work()

    single = changes(meter.stack, "single")
    return {
        "One at a time": column(meter, lambda: meter.send_each(single)),
        "Unchanged": column(meter, lambda: meter.send_each(single)),
        "Forced": column(meter, lambda: meter.send_each([{**change, "force": True} for change in single])),
        "Arrays of 100": column(meter, lambda: meter.send_each([changes(meter.stack, "array")])),
        "Bursts of 10": column(meter, send_bursts),
    }


def measure_uploads(meter: Meter) -> dict[str, Column]:
    """Sends what the gem does from an upload to its purge. rails/test/process/upload_life_test.rb pins the counts."""

    def send_timed(change: dict[str, Any]) -> None:
        meter.send_each([[{**change, "changed_at": datetime.now(timezone.utc).isoformat()}]])

    def life(group: str, stored: dict[str, Any], puts: int, own_gets: int) -> Column:
        def run() -> None:
            for change in changes(meter.stack, group, stored):
                for _ in range(puts):
                    send_timed({**change, "serving": "inline", "force": True})
                send_timed({"op": "delete", "key": change["key"]})

        uses = column(meter, run)
        return {**uses, "GCS GETs": uses["GCS GETs"] + own_gets}

    untyped = {"contentDisposition": DISPOSITION}
    right = {"contentType": BLOB["content_type"], "metadata": CUSTOM}
    return {
        "Direct": life("direct", untyped, puts=3, own_gets=1),
        "Direct, never attached": life("unattached", untyped, puts=1, own_gets=1),
        "Direct, abandoned": life("abandoned", untyped, puts=0, own_gets=2),
        "From the server": life("server", right, puts=2, own_gets=0),
    }


def measure_notifications(meter: Meter) -> dict[str, Column]:
    """What a watched bucket adds to an upload. Each message has a worker invocation of its own."""

    def upload_each(group: str, headers: dict[str, str]) -> None:
        for key in keys(group):
            meter.upload(key, headers)
            meter.work()

    def upload_and_attach() -> None:
        for key in keys("watched"):
            meter.upload(key, {"Content-Disposition": DISPOSITION})
            meter.work(batch_size=1, deferred=1)
            meter.send({"key": key, **BLOB})
            meter.work(batch_size=1)

        def is_drained() -> bool:
            meter.work(batch_size=1)
            return not meter.stack.queue_length(meter.stack.exports["BLOBSYNC_LIVE_QUEUE_URL"])

        wait_until("the deferred messages come back", is_drained)

    watched = column(meter, upload_and_attach)
    unwatched = column(
        meter, lambda: meter.send_each(changes(meter.stack, "quiet", {"contentDisposition": DISPOSITION}))
    )
    return {
        "Direct": {use: count - unwatched.get(use, 0) for use, count in watched.items()},
        "Harmless": column(meter, lambda: upload_each("image", {"Content-Type": "image/png"})),
        "Guarded": column(meter, lambda: upload_each("page", {"Content-Type": "text/html"})),
    }


def measure_scans(meter: Meter) -> dict[str, Column]:
    """What a scan of a bucket with nothing to repair uses, scaled to a million objects."""
    stack, letters = meter.stack, random.Random(7)
    names = ["".join(letters.choices(string.ascii_lowercase + string.digits, k=28)) for _ in range(SCANNED_OBJECTS)]

    def scan_after_writing(written: list[str]) -> Column:
        stack.control("POST", f"buckets/{BUCKET}/objects", [{"name": it, "contentType": "image/png"} for it in written])
        meter.take()
        require(stack.scan()["counts"]["objects"] == SCANNED_OBJECTS, "every object is listed")
        counted = {use: total * 1e6 / SCANNED_OBJECTS for use, total in meter.take().items()}
        return {**counted, "Lambda s at 1,024 MB": 1e6 / OBJECTS_A_SECOND, "MB out of Google": LISTED_BYTES}

    stack.control("DELETE", f"buckets/{BUCKET}")
    stack.control("PUT", f"buckets/{BUCKET}")
    return {
        "First scan": scan_after_writing(names),
        "1% written since": scan_after_writing(names[::100]),
        "Unchanged": scan_after_writing([]),
    }


def main() -> None:
    with private_stack("--no-delivery", "--record", *sys.argv[1:]) as stack:
        meter = Meter(stack)
        meter.send_each(changes(stack, "warm-up")[:1])
        print_table("For each change", "A million changes", measure_changes(meter))
        print_table("For each upload", "A million uploads", measure_uploads(meter))
        print_table("For each notification", "A million notifications", measure_notifications(meter))
        print_table("For a million objects", "One scan of them", measure_scans(meter), times=1)


if __name__ == "__main__":
    main()
