"""Incidents written without sight of the rules that are scored on them."""
from support.kubelet import container
from support.scenes import HEALTHY, Case, Scene

IDLE = "exec sleep 9999"
DATA = [{"name": "data", "mountPath": "/data"}]


def hold(mebibytes, then=IDLE):
    """Keeps that much anonymous memory while `then` runs: dd blocks on its pipe."""
    return f"dd if=/dev/zero bs={mebibytes}M count=1 | {{ head -c 1 >/dev/null; {then}; }}"


def heap(steps):
    """One process, the container's first. In `steps`, take(N) keeps N MiB; nap(S) sleeps."""
    return ("exec awk 'function take(n) { for (n *= 4; n > 0; n--) kept[++k] = k block }"
            " function nap(s) { system(\"sleep \" s) }"
            f" BEGIN {{ block = sprintf(\"%260000s\", \"\"); {steps} }}'")


def work(mebibytes):
    """A fixed amount of computing: about 3 ms for each MiB."""
    return f"dd if=/dev/zero bs=64k count={mebibytes * 16} 2>/dev/null | md5sum >/dev/null"


def forever(script):
    return f"while :; do {script}; done"


def store(path, mebibytes):
    """Writes a file past the page cache."""
    return f"dd if=/dev/zero of={path} bs=1M count={mebibytes} oflag=direct 2>/dev/null"


def read_direct(path, block, more=""):
    return f"dd if={path} of=/dev/null bs={block} iflag=direct {more} 2>/dev/null"


def probe(script, period=2, failures=3, delay=0):
    return {"exec": {"command": ["sh", "-c", script]}, "timeoutSeconds": 1,
            "periodSeconds": period, "failureThreshold": failures, "initialDelaySeconds": delay}


def app(script, memory=None, cpu=None, request=30, name="app", **fields):
    """`memory` is a limit in MiB; `cpu`, a limit, and `request` are in millicores."""
    limits = {"memory": f"{memory}Mi"} if memory else {}
    if cpu:
        limits["cpu"] = f"{cpu}m"
    return container(name, script, volumeMounts=DATA, **fields,
                     resources={"limits": limits, "requests": {"cpu": f"{request}m"}})


def case(name, truth, *containers, volume=None, **spec):
    return Case(name, truth, {"containers": list(containers),
                              "volumes": [{"name": "data", "emptyDir": volume or {}}], **spec})


def once(script, later):
    """For a fault that does not come back when the container is started again."""
    return f"if [ -e /data/ran ]; then {later}; else touch /data/ran; {script}; fi"


def roomy_node(rng):
    """The node has CPU, memory and disk to spare: each pod's trouble is its own."""
    n = rng.randint
    serve = forever(f"{work(2)}; sleep 0.5")
    return Scene("roomy-node", 60, [
        # The sidecar's floor rises all its life, under garbage that comes and goes.
        case("orders", "oom-kill/leak", app(hold(n(90, 120), serve), memory=200),
             app(f"({forever(hold(n(6, 9), 'sleep 2') + '; sleep 1')}) & "
                 + heap(f"take({n(16, 22)}); for (;;) {{ nap({n(85, 105) / 100}); take(2) }}"),
                 memory=96, name="proxy"), restartPolicy="Never"),
        # Warms up, is level at about half its limit, then meets one huge request.
        case("thumbs", "oom-kill/spike", app(once(
            heap(f"take({n(50, 60)}); for (i = 0; i < 5; i++) {{ nap(1); take(8) }}"
                 f" nap({n(24, 32)}); for (;;) {{ take({n(30, 40)}); nap(0.4) }}"),
            heap("take(90); nap(9999)")), memory=n(190, 220))),
        # What it loads at every start does not fit, so it never gets to serve.
        case("catalog", "oom-kill/memory-limit", app(
            heap(f"nap(0.5); for (i = 0; i < 8; i++) {{ take({n(18, 22)}); nap(0.25) }} nap(9999)"),
            memory=n(90, 120))),
        # Close to its limit but level, and the kernel kills nothing: it aborts by itself.
        case("billing", "crash", app(
            hold(n(100, 106), f"sleep {n(28, 40)}") + "; echo assertion failed >&2; exit 134",
            memory=128), restartPolicy="Never"),
        # Each batch keeps a little for good; the limit is a minute or two beyond the scene.
        case("mailer", "memory-growth/leak", app(
            heap(f"take({n(50, 70)}); srand({n(1, 999)});"
                 " for (;;) { nap(2 + 2 * rand()); take(3 + rand()) }"), memory=n(230, 260))),
        # Throttled only as it boots. Much later it hangs, idle and far from both limits.
        case("gateway", "liveness-probe", app(
            f"touch /tmp/ok; {work(n(150, 250))}; " + hold(n(20, 40), once(
                f"timeout {n(24, 32)} sh -c '{serve}'; rm /tmp/ok; {IDLE}", serve)),
            memory=160, cpu=500,
            livenessProbe=probe("test -e /tmp/ok || sleep 2", period=3, delay=5))),
        # Its start needs a few seconds of a core, which its limit stretches past the deadline.
        case("ledger", "startup-probe/cpu-limit", app(
            f"{work(n(1800, 2200))}; touch /tmp/ok; {IDLE}", memory=128, cpu=n(10, 13) * 10,
            startupProbe=probe("test -e /tmp/ok", period=3, failures=n(5, 6)))),
        # On average it is well under its limit, but every request fans out and is held back.
        case("search", "slow/cpu-limit", app(
            forever(f"for i in 1 2 3; do {work(n(18, 22))} & done; wait; sleep {n(9, 12) / 10}"),
            memory=128, cpu=n(15, 18) * 10)),
        # A debug log in the container's own layer passes the limit; the volume is level.
        case("ingest", "evicted/own-storage", container(
            "app", f"{store('/data/cache', n(15, 25))}; sleep {n(6, 10)}; for i in $(seq 40); do"
            f" head -c {n(5, 7)}m /dev/zero >>/tmp/debug.log; sleep 1; done; {IDLE}",
            volumeMounts=DATA, resources={"limits": {"ephemeral-storage": f"{n(80, 100)}Mi"}}),
            restartPolicy="Never"),
        # It scans its table past the cache, one block at a time, on a disk that is otherwise idle.
        case("scanner", "slow/own-io", app(
            f"{store('/data/table', n(48, 64))}; sleep {n(8, 14)}; "
            + forever(read_direct("/data/table", "256k")), memory=128)),
        # A bounded cache: it climbs like a leak, then stays level for most of the scene.
        case("lookup", HEALTHY, app(
            heap(f"take(30); for (i = 0; i < {n(12, 14)}; i++) {{ take(8); nap(1) }} nap(9999)"),
            memory=n(176, 192))),
        # Page cache that is never read again fills the limit, and is dropped at no cost.
        case("archiver", HEALTHY, app(hold(n(8, 12), (
            "for i in $(seq 80); do dd if=/dev/zero of=/data/$i bs=64k"
            f" count={n(28, 36)} conv=fsync 2>/dev/null; sleep 1; done; {IDLE}")),
            memory=n(56, 72))),
        # A collected heap: it climbs over and over, and always falls to the same floor.
        case("render", HEALTHY, app(hold(n(30, 40), forever(
            "(" + heap(f"for (i = 0; i < {n(8, 11)}; i++) {{ take(8); nap(1) }}") + ")")),
            memory=n(160, 180))),
    ])


def busy_cores(rng):
    """A build with a large request takes both cores from the pods with small ones."""
    n = rng.randint
    threads = f"for i in $(seq {n(5, 7)}); do md5sum /dev/zero & done; wait"
    return Scene("busy-cores", 39, [
        case("builder", None, app(f"sleep {n(7, 9)}; {threads}", request=1200)),
        # It has a limit, and never comes near it: it waits for a core.
        case("quotes", "slow/neighbour-cpu", app(
            forever(f"{work(n(20, 28))}; sleep 0.2"), memory=128, cpu=1500, request=n(40, 60))),
        # The check takes a tenth of its timeout until the build starts. There is no CPU limit.
        case("auth", "liveness-probe/neighbour-cpu", app(
            hold(n(20, 40)), memory=128, request=10,
            livenessProbe=probe(work(n(36, 44)), failures=2, delay=2))),
        # The node is full, but this pod wants nothing of it.
        case("standby", HEALTHY, app(hold(n(40, 80)), memory=128, request=100)),
    ])


def busy_disk(rng):
    """A backup fills the disk's queue, and takes little CPU."""
    n = rng.randint
    readers = f"for i in $(seq {n(14, 16)}); do ({forever(read_direct('/data/dump', '8M'))}) & done"
    return Scene("busy-disk", 27, [
        case("backup", None, app(f"{store('/data/dump', 128)}; sleep {n(7, 10)}; {readers}; wait")),
        # Its few small reads are prompt until the backup starts.
        case("profiles", "slow/neighbour-io", app(f"{store('/data/db', 8)}; " + forever(
            read_direct("/data/db", "8k", f"count={n(20, 30)}") + "; sleep 0.2"), memory=128)),
        # A Job that computes flat out, with nothing to hold it back, and is done.
        case("report", HEALTHY, app(hold(n(60, 90), work(n(1000, 1400))), memory=128, request=500),
             restartPolicy="Never"),
    ])


def tight_limits(rng):
    """Two pods run short of page cache in turn, so that each has the disk to itself."""
    n = rng.randint
    index = "dd if=/dev/zero of=/data/index bs=1M count=64 conv=fsync 2>/dev/null"

    def query(passes):
        return f"for i in $(seq {passes}); do cat /data/index >/dev/null; done"

    return Scene("tight-limits", 44, [
        # Its heap leaves no room for the index, so the check reads it from disk again and again.
        case("suggest", "liveness-probe/memory-limit", app(
            f"{index}; {query(3)}; sleep {n(6, 7)}; {hold(n(100, 106))}", memory=128,
            livenessProbe=probe(query(160), delay=2)), restartPolicy="Never"),
        # The same shortage with no probe: it reads back what its limit has just pushed out.
        case("ranker", "slow/memory-limit", app(
            f"{index}; ({forever(query(24) + '; sleep 0.1')}) & sleep {n(21, 23)};"
            f" {hold(n(132, 138))}", memory=160)),
    ])


def scenes(rng) -> list[Scene]:
    return [scene(rng) for scene in (roomy_node, busy_cores, busy_disk, tight_limits)]
