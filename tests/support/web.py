"""An HTTP client for servers on loopback."""
import calendar
import collections
import contextlib
import http.client
import json
import socket
import time

from support import metrics
from support.wait import SLOWDOWN

Reply = collections.namedtuple("Reply", "status headers body")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class WebServer:
    """Something that answers on `self.port`, with shorthands for kubelet's endpoints."""

    port: int

    def get(self, path, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20 * SLOWDOWN)
        with contextlib.closing(connection):
            connection.request("GET", path, headers=headers or {})
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())

    def status(self, path):
        """The status code, or None while nothing listens."""
        try:
            return self.get(path).status
        except ConnectionError:
            return None

    def text(self, path):
        reply = self.get(path)
        assert reply.status == 200, f"{path}: {reply.body[:500]!r}"
        return reply.body.decode()

    def summary(self, query=""):
        return json.loads(self.text("/stats/summary" + query))

    def pod_summaries(self, query=""):
        """The pods of the summary, by name."""
        return by_name(self.summary(query)["pods"])

    def scrape(self, path="/metrics"):
        return metrics.Scrape(self.text(path))


def unix_seconds(text):
    """Reads a time from the summary."""
    return calendar.timegm(time.strptime(text, "%Y-%m-%dT%H:%M:%SZ"))


def by_name(entries):
    """Indexes a list from the summary: pods, containers, volumes or interfaces."""
    entries = entries or []  # kubelet writes null for an empty list
    result = {entry.get("podRef", entry)["name"]: entry for entry in entries}
    assert len(result) == len(entries), "a name is listed twice"
    return result
