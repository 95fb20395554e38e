"""A real terminal, by way of tmux."""
import shlex
import subprocess

from support import parts
from support.wait import until


class Terminal:
    """Runs a command, and then says how it ended and whether the terminal still echoes."""

    def __init__(self, folder, *command, width=140, height=20):
        self.tmux = [parts.program("tmux", "tmux"), "-u", "-f", "/dev/null", "-S", folder / "tmux"]
        script = (f"trap : INT; {shlex.join(map(str, command))}; "
                  "echo ended with $?; stty -a; exec sleep 600")
        self.run("new-session", "-d", "-x", width, "-y", height, "sh", "-c", script)

    def run(self, *arguments):
        return subprocess.check_output([*self.tmux, *map(str, arguments)], encoding="utf-8")

    def lines(self, *options):
        return self.run("capture-pane", "-p", *options).splitlines()

    def press(self, *keys):
        self.run("send-keys", *keys)

    def wait_for(self, text):
        until(lambda: text in "\n".join(self.lines("-S", "-50")), f"the screen to show {text!r}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(*self.lines(), sep="\n")  # pytest shows this only beside a failure
        self.run("kill-server")
