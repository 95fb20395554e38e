"""A load on one cristat, from a process of its own, that ends with its input or after a minute.

    python3 -m support.load SOCKET PORT
"""
import collections
import contextlib
import http.client
import itertools
import select
import sys
import threading

import grpc

from support.cri import RUNTIME_SERVICE, Cri, messages

PAGES = ["/stats/summary", "/metrics", "/metrics/cadvisor", "/metrics/resource"]
SCRAPERS = 96
CALLS_IN_FLIGHT = 1500


def scrape(port, path):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
    while True:
        try:
            connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
            connection.getresponse().read()
        except (OSError, http.client.HTTPException):
            connection.close()


def ask_for_stats(socket):
    call = Cri(socket).channel.unary_unary(RUNTIME_SERVICE + "ListContainerStats")
    # With a filter, no cached reply will do.
    request = messages.ContainerQuery(filter={"labels": {"app": "web"}}).SerializeToString()
    in_flight = collections.deque()
    while True:
        in_flight.append(call.future(request, timeout=20))
        if len(in_flight) > CALLS_IN_FLIGHT:
            with contextlib.suppress(grpc.RpcError):
                in_flight.popleft().result()


if __name__ == "__main__":
    threading.Thread(target=ask_for_stats, args=[sys.argv[1]], daemon=True).start()
    for page in itertools.islice(itertools.cycle(PAGES), SCRAPERS):
        threading.Thread(target=scrape, args=[int(sys.argv[2]), page], daemon=True).start()
    select.select([sys.stdin], [], [], 60)
