"""Unix sockets that a test puts before and behind cristat."""
import contextlib
import socket
import threading
import time


@contextlib.contextmanager
def activated(cristat):
    """Starts cristat as systemd would, on a listening socket that outlives its restarts."""
    with socket.create_server(str(cristat.socket), family=socket.AF_UNIX) as held:
        hand_over = f'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&{held.fileno()}'
        cristat.command = ["bash", "-c", hand_over, "bash", *cristat.command]
        cristat.popen_options["pass_fds"] = [held.fileno()]
        with cristat:
            yield cristat


class Proxy:
    """Copies bytes between its own socket and `target`. Replies are held up by `self.delay`."""

    def __init__(self, path, target):
        self.socket, self.target, self.delay = path, target, 0

    def __enter__(self):
        self.server = socket.create_server(str(self.socket), family=socket.AF_UNIX)
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown(socket.SHUT_RDWR)
        self.server.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self.server.accept()[0]],
                                 daemon=True).start()

    def _serve(self, caller):
        with caller, socket.socket(socket.AF_UNIX) as callee, contextlib.suppress(OSError):
            callee.connect(str(self.target))
            replies = threading.Thread(target=self._copy, args=[callee, caller, True], daemon=True)
            replies.start()
            self._copy(caller, callee, False)
            replies.join()

    def _copy(self, source, sink, is_delayed):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                time.sleep(self.delay if is_delayed else 0)
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
