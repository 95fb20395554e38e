"""A week of summaries of a node that runs builds, written from the documented format."""
import pathlib
import struct
import zlib

from support.process import run
from support.protos import compile_messages

MESSAGES = compile_messages(pathlib.Path(__file__).parents[2] / "proto/recording.proto")
START, SUMMARIES, SUMMARIES_A_DAY = 1_767_571_200, 2016, 288
POD_SECONDS, POD_BYTES = 200, 5 << 20
Column = MESSAGES.Column
CELLS = [("", Column.SECONDS, 1, POD_SECONDS), ("cpuCores", Column.VALUE, 1e-4, 2500),
         ("cpuCores", Column.PEAK, 1e-4, 9000), ("cpuCores", Column.PEAK_OFFSET, 1, 7),
         ("workingSetBytes", Column.VALUE, 4096, 9000),
         ("workingSetBytes", Column.PEAK, 4096, 20_000),
         ("writtenBytes", Column.VALUE, 512, POD_BYTES // 512),
         ("writtenBytes", Column.INCREASE, 512, POD_BYTES // 512)]


def _summary(number, pods):
    """Each pod is a Job's, and has one container. The pod `daily` comes back each day."""
    time = START + 300 * number
    block = MESSAGES.Block(times=[time], summary={"end": time + 299, "seconds": 300,
                                                  "has_first_and_last": True})
    block.entities.add(name=b"builder")
    for index in range(pods):
        is_daily = index == 0 and number % SUMMARIES_A_DAY == 0
        job = b"daily" if is_daily else b"build-%d-%d" % (number, index)
        names = {"namespace_name": b"ci-%d" % (index % 2), "pod": job + b"-x7k2p",
                 "created_at": time * 10**9, "id": b"%064d" % (number * pods + index),
                 "seconds_after": 300 - POD_SECONDS}
        block.entities.add(kind="POD", name=names["pod"], workload={"kind": b"Job", "name": job},
                           labels=[{"key": b"job-name", "value": job}], **names)
        block.entities.add(kind="CONTAINER", name=b"build", **names)
    for figure, statistic, unit, value in CELLS:
        block.columns.add(figure=figure.encode(), statistic=statistic, unit=unit,
                          runs=[2 * len(block.entities) + 1], deltas=[value])
    for entity in range(len(block.entities)):
        for figure in b"cpuCores", b"workingSetBytes":
            block.summary.histograms.add(entity=entity, figure=figure, buckets=[150] + [2] * 9,
                                         counts=[POD_SECONDS // 10] * 10)
    return block.SerializeToString()


def write_week(folder, pods):
    """`pods` is a multiple of 2,016."""
    drafts = [folder / f"draft-{number}" for number in range(SUMMARIES)]
    for number, draft in enumerate(drafts):
        draft.write_bytes(_summary(number, pods // SUMMARIES))
    run("zstd", "--quiet", "--rm", *drafts)
    for number, draft in enumerate(drafts):
        payload = draft.with_suffix(".zst").read_bytes()
        draft.with_suffix(".zst").unlink()
        time, first = START + 300 * number, number - number % SUMMARIES_A_DAY
        header = struct.pack("<8s4q3I", b"cristat1", number + 1, number + 1, time, time + 299, 0,
                             len(payload), zlib.crc32(payload))
        with open(folder / f"summaries-{first + 1:012}-{START + 300 * first}.v1", "ab") as file:
            file.write(header + struct.pack("<I", zlib.crc32(header)) + payload)
