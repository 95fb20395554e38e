"""Mistakes end in one clear line, and a running cristat is never disturbed by a second one."""
import pathlib
import signal
import socket

import pytest

from support.cristat import run_to_end
from support.health import assert_problem, check_report, complaints
from support.wait import until

USAGE, FAILURE = 2, 1


@pytest.fixture
def serve(tmp_path):
    """Runs a `cristat serve` that would be right but for the flags given."""
    def run(*flags, env=None):
        sound = {"--listen": f"unix://{tmp_path}/cri.sock", "--runtime-endpoint": "none"}
        for flag in flags:
            sound.pop(flag.partition("=")[0], None)
        return run_to_end("serve", *(f"{key}={value}" for key, value in sound.items()), *flags,
                          env=env)

    return run


def assert_refused(result, statuses, culprit):
    assert result.returncode in statuses, result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert result.stderr.startswith("cristat: ")
    assert str(culprit) in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("flag, culprit", [
    ("--perod=cpu=1s", "perod"),
    ("--period", "period"),
    ("--period=gpu=1s", "gpu"),
    ("--period=cpu", "cpu"),
    ("--period=cpu=fast", "fast"),
    ("--period=cpu=0s", "0s"),
    ("--period=cpu=-1s", "-1s"),
    ("--period=cpu=1s,memory=5", "memory"),
    ("--runtime-endpoint=containerd", "containerd"),
    ("--runtime-endpoint=unix://", "runtime-endpoint"),
    ("--listen=pipe:name", "pipe:name"),
    ("--http=no-port", "no-port"),
    ("--http=127.0.0.1:70000", "70000"),
    ("--disable-metrics=colours", "colours"),
    ("--pod-labels=a.b,a/b", "a/b"),  # both would become label_a_b
    ("stray", "stray"),
])
def test_a_wrong_flag_is_named(serve, flag, culprit):
    assert_refused(serve(flag), [USAGE], culprit)


@pytest.mark.parametrize("words, message", [
    (["serve", "--perod", "cpu=1s"], "--perod cpu=1s (did you mean --period?)"),
    (["serve", "--container-runtime-endpoint=x"], "(did you mean --runtime-endpoint?)"),
    (["serve", "--colours"], "--colours (see --help)"),
    (["top", "-x"], "-x (see --help)"),
    (["top", "--fodl=pod"], "(did you mean --fold?)"),
    (["swerve"], "swerve (did you mean serve?)")])
def test_an_unknown_word_is_echoed_in_order_with_the_nearest_known_one(words, message):
    assert_refused(run_to_end(*words), [USAGE], message)


def test_an_unknown_variable_is_a_warning_that_keeps_its_value_out(start_cristat):
    env = {"CRISTAT_RUNTIME_ENDPIONT": "hush", "CRISTAT_AGENT": "none"}
    cristat = start_cristat(env=env)
    assert assert_problem(cristat, "variables", "CRISTAT_RUNTIME_ENDPIONT",
                          "did you mean CRISTAT_RUNTIME_ENDPOINT?") == "warn"
    assert "hush" not in cristat.log() and "CRISTAT_AGENT" not in cristat.log()
    assert "ENDPIONT" in run_to_end("check", "--runtime-endpoint=none", env=env).stdout
    assert "ENDPIONT" in run_to_end("top", "--runtime-endpoint=none", env=env).stderr


def test_a_kubelet_root_that_is_not_there_is_a_warning_until_it_is(start_cristat, tmp_path):
    cristat = start_cristat(f"--kubelet-root={tmp_path}/nope")
    assert assert_problem(cristat, "kubelet-root", f"{tmp_path}/nope") == "warn"
    (tmp_path / "nope").mkdir()
    until(lambda: "kubelet-root: working again" in cristat.log(), "the warning to end", seconds=5)


def test_a_sound_start_has_nothing_to_complain_of(start_cristat):
    cristat = start_cristat("--period=io=off")
    checks = check_report(f"--agent={cristat.endpoint}", "--runtime-endpoint=none")["checks"]
    assert checks["problems"]["verdict"] == "ok"
    assert not complaints(cristat, "variables") + complaints(cristat, "kubelet-root")


def test_flags_are_read_as_kubelet_reads_them(start_cristat):
    assert start_cristat("--node_name= Node_1 ").summary()["node"]["nodeName"] == "node_1"


@pytest.mark.parametrize("command", ["serve", "top", "check"])
@pytest.mark.parametrize("limit", [4, 6, 9, 20, 31])
def test_too_few_descriptors_are_named(tmp_path, command, limit):
    result = run_to_end(command, "--runtime-endpoint=none", under=["prlimit", f"--nofile={limit}"],
                        env={"CRISTAT_LISTEN": f"unix://{tmp_path}/cri.sock"})
    assert_refused(result, [FAILURE], f"nofile is {limit}")


def test_it_starts_with_the_fewest_descriptors_that_it_takes(start_cristat):
    assert start_cristat(under=["prlimit", "--nofile=32"]).cri.answers()


@pytest.mark.parametrize("closed", ["2>&-", "<&- >&- 2>&-"])
def test_with_no_standard_error_the_log_goes_nowhere(start_cristat, closed):
    cristat = start_cristat(under=["sh", "-c", f'exec "$@" {closed}', "sh"])
    assert pathlib.Path(f"{cristat.socket}.lock").read_text() == ""
    assert str(pathlib.Path(f"/proc/{cristat.child.pid}/fd/2").readlink()) == "/dev/null"


def test_a_wrong_variable_is_named(serve):
    assert_refused(serve(env={"CRISTAT_PERIOD": "gpu=1s"}), [USAGE], "gpu")


@pytest.mark.parametrize("command", ["top", "check"])
def test_the_flag_wins_in_every_command(command):
    result = run_to_end(command, "--agent=none", "--runtime-endpoint=none",
                        env={"CRISTAT_AGENT": "wrong", "CRISTAT_RUNTIME_ENDPOINT": "wrong"})
    assert result.returncode != USAGE and result.stdout


@pytest.mark.parametrize("flag, culprit", [
    ("--sort=colour", "colour"), ("--fold=zone", "zone"), ("-oyaml", "yaml"), ("--agent=x", "x")])
def test_a_wrong_flag_of_top_is_named(flag, culprit):
    assert_refused(run_to_end("top", flag), [USAGE], culprit)


def test_a_wrong_command_is_named():
    assert_refused(run_to_end("swerve"), [USAGE], "swerve")


def test_a_newline_in_a_mistake_does_not_make_a_second_line(serve):
    assert_refused(serve("--period=gpu\nforged=1s"), [USAGE], "gpu")


@pytest.mark.parametrize("flag", ["--cgroup-root", "--proc-root", "--host-root"])
def test_a_missing_folder_is_named(serve, tmp_path, flag):
    assert_refused(serve(f"{flag}={tmp_path}/absent"), [USAGE, FAILURE], tmp_path / "absent")


def test_a_socket_path_that_is_too_long_is_named(serve, tmp_path):
    assert_refused(serve(f"--listen=unix://{tmp_path}/{'s' * 120}"), [USAGE, FAILURE], "s" * 120)


@pytest.mark.parametrize("below", ["", "/cri.sock"])
def test_a_file_in_the_way_of_the_socket_is_named_and_kept(serve, tmp_path, below):
    file = tmp_path / "precious"
    file.write_text("keep me")
    assert_refused(serve(f"--listen=unix://{file}{below}"), [FAILURE], file)
    assert file.read_text() == "keep me"


def test_it_refuses_to_be_its_own_runtime(serve, tmp_path):
    result = serve(f"--runtime-endpoint=unix://{tmp_path}/cri.sock")
    assert_refused(result, [USAGE, FAILURE], tmp_path / "cri.sock")


def test_a_port_in_use_is_named(serve):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_refused(serve(f"--http=127.0.0.1:{port}"), [FAILURE], port)


def test_the_socket_of_another_program_is_left_alone(serve, tmp_path):
    path = tmp_path / "other.sock"
    with socket.create_server(str(path), family=socket.AF_UNIX):
        inode = path.stat().st_ino
        assert_refused(serve(f"--listen=unix://{path}"), [FAILURE], path)
        assert path.stat().st_ino == inode


def test_a_second_cristat_is_refused_and_the_first_goes_on(serve, start_cristat):
    first = start_cristat()
    assert_refused(serve(f"--listen={first.endpoint}"), [FAILURE], first.socket)
    assert first.cri.containers()  # its first connection, so it proves that the path is intact


def test_the_socket_of_a_killed_cristat_is_taken_over(start_cristat):
    cristat = start_cristat()
    cristat.stop(signal.SIGKILL)
    assert cristat.socket.is_socket()
    cristat.start()
    until(cristat.cri.answers, "the socket to answer")


def test_ctrl_c_ends_it_cleanly(start_cristat):
    assert start_cristat().stop(signal.SIGINT) == 0


def test_only_the_owner_and_group_may_use_the_socket(start_cristat):
    assert start_cristat().socket.stat().st_mode & 0o007 == 0


def test_a_variable_sets_a_flag_and_the_flag_wins(start_cristat):
    env = {"CRISTAT_NODE_NAME": "from-variable"}
    assert start_cristat(env=env).summary()["node"]["nodeName"] == "from-variable"
    assert start_cristat("--node-name=flag", env=env).summary()["node"]["nodeName"] == "flag"


def test_help_lists_the_flags():
    result = run_to_end("serve", "--help")
    assert result.returncode == 0
    for flag in ("--listen", "--runtime-endpoint", "--http", "--period", "--cgroup-root"):
        assert flag in result.stdout
