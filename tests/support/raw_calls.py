"""gRPC calls over bare HTTP/2, for the rude ones that no gRPC client will make."""
import contextlib
import select
import socket
import struct

import grpc
import h2.config
import h2.connection
import h2.events
import h2.settings

from support.wait import SLOWDOWN

_CODES = {str(code.value[0]).encode(): code for code in grpc.StatusCode}


def framed(message):
    return struct.pack(">BI", 0, len(message)) + message


class RudeCaller:
    """One connection that never takes a reply's body. `self.statuses` has the calls that ended."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(20 * SLOWDOWN)
        self.socket.connect(str(path))
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(
            validate_outbound_headers=False, normalize_outbound_headers=False))
        self.h2.initiate_connection()
        self.h2.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: 0})
        self.statuses, self.replying = {}, set()
        self.is_open, self.is_greeted = True, False
        self.exchange()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def begin(self, method, headers=()):
        """Returns the call's stream."""
        stream = self.h2.get_next_available_stream_id()
        self.h2.send_headers(stream, [
            (":method", "POST"), (":scheme", "http"), (":authority", "localhost"),
            (":path", method), ("content-type", "application/grpc"), ("te", "trailers"), *headers])
        self.exchange()
        return stream

    def send(self, stream, data, end=True):
        """Returns False if the call ended first, or the other side stopped taking data."""
        rest = memoryview(data)
        while self.is_open and stream not in self.statuses:
            room = min(self.h2.local_flow_control_window(stream), self.h2.max_outbound_frame_size)
            if room <= 0 and not self.exchange(wait=SLOWDOWN):
                break
            if room > 0:
                piece, rest = rest[:room], rest[room:]
                self.h2.send_data(stream, bytes(piece), end_stream=end and not rest)
                self.exchange()
                if not rest:
                    return True
        return False

    def call(self, method, message=b"", headers=()):
        stream = self.begin(method, headers)
        self.send(stream, framed(message))
        return stream

    def exchange(self, wait=0):
        """Sends what is pending and takes in what has come. Returns whether anything had."""
        came = False
        with contextlib.suppress(ConnectionError):
            self.socket.sendall(self.h2.data_to_send())
        while self.is_open and select.select([self.socket], [], [], 0 if came else wait)[0]:
            came, data = True, b""
            with contextlib.suppress(ConnectionError):
                data = self.socket.recv(1 << 20)
            self.is_open = bool(data)
            for event in self.h2.receive_data(data):
                self._note(event)
        return came

    def _note(self, event):
        if isinstance(event, (h2.events.ResponseReceived, h2.events.TrailersReceived)):
            if status := dict(event.headers).get(b"grpc-status"):
                self.statuses[event.stream_id] = _CODES[status]
            else:
                self.replying.add(event.stream_id)
        elif isinstance(event, h2.events.RemoteSettingsChanged):
            self.is_greeted = True
        elif isinstance(event, h2.events.StreamReset):
            self.statuses.setdefault(event.stream_id, grpc.StatusCode.CANCELLED)
        elif isinstance(event, h2.events.ConnectionTerminated):
            self.is_open = False

    def ended(self):
        """The status of each call that has ended so far."""
        self.exchange()
        return list(self.statuses.values())
