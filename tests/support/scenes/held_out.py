"""A second set of incidents written without sight of the rules that are scored on them."""
from support.kubelet import container
from support.scenes import HEALTHY, Scene
from support.scenes.blind import (DATA, IDLE, app, case, forever, heap, hold, once, probe,
                                  read_direct, store, work)


def spin(threads):
    return f"for i in $(seq {threads}); do md5sum /dev/zero & done; wait"


def cached(path, mebibytes):
    """Writes a file through the page cache."""
    return f"dd if=/dev/zero of={path} bs=1M count={mebibytes} conv=fsync 2>/dev/null"


def patient(check):
    """The same probe, with a timeout that a busy moment cannot trip."""
    return {**check, "timeoutSeconds": 3}


def long_afternoon(rng):
    """Each pod's trouble is its own. Only `atlas` uses much CPU or disk."""
    n = rng.randint
    burst = f'system("dd if=/dev/zero bs={n(24, 32)}M count=1 2>/dev/null | sleep 2")'
    return Scene("long-afternoon", 84, [
        # Leaks in uneven steps until it is killed, starts again, and leaks as before.
        case("sessions", "oom-kill/leak", app(
            heap(f"take({n(36, 44)}); srand({n(1, 999)});"
                 " for (;;) { nap(1.5 + rand()); take(3 + 2 * rand()) }"), memory=n(132, 144)),
             app(hold(n(10, 14)), memory=64, name="metrics")),
        # Level at a quarter of its limit, with two small bursts; then one export takes it all.
        case("exports", "oom-kill/spike", app(once(
            heap(f"take({n(60, 70)}); nap(10); {burst}; nap(12); {burst}; nap({n(20, 26)});"
                 " take(600); nap(9999)"), heap("take(64); nap(9999)")), memory=n(250, 280)),
             restartPolicy="OnFailure"),
        # Its init container never fits, so the roomy main container never starts.
        case("accounts", "oom-kill/memory-limit", app(hold(20), memory=512), initContainers=[app(
            heap(f"nap(0.3); for (i = 0; i < 12; i++) {{ take({n(10, 13)}); nap(0.15) }}"),
            memory=n(56, 72), name="migrate")]),
        # The large container is level. The small one leaks, and has a minute or so left.
        case("checkout", "memory-growth/leak", app(hold(n(180, 220)), memory=384), app(
            heap(f"take({n(14, 18)}); for (;;) {{ nap({n(120, 135) / 100}); take(1) }}"),
            memory=n(128, 140), name="shipper")),
        # It loads, then waits for a lock that nobody gives up. Its limits are far away.
        case("elector", "startup-probe", app(
            hold(n(24, 36),
                 f"until [ -e /data/lock-free ]; do sleep 2; done; touch /tmp/up; {IDLE}"),
            memory=192, cpu=1000,
            startupProbe=patient(probe("test -e /tmp/up", period=5, failures=n(5, 6), delay=3))),
             terminationGracePeriodSeconds=1),
        # Its check says no at once when a token expires. Its memory is high, level and harmless.
        case("vault", "liveness-probe", app(
            "touch /tmp/token; " + hold(n(150, 160), once(
                f"sleep {n(34, 42)}; rm /tmp/token; {IDLE}", IDLE)), memory=200,
            livenessProbe=patient(probe(
                "test -e /tmp/token || { echo token expired; exit 1; }", period=5, failures=2,
                delay=5))), terminationGracePeriodSeconds=1),
        # A sidecar unpacks three bundles into its own layer, far past its limit.
        case("website", "evicted/own-storage", app(hold(n(30, 40)), memory=128), container(
            "sync", f"sleep {n(10, 14)}; for i in 1 2 3; do head -c {n(26, 32)}m /dev/zero"
            f" >/tmp/bundle$i; sleep 3; done; {IDLE}", volumeMounts=DATA,
            resources={"limits": {"ephemeral-storage": f"{n(40, 48)}Mi"}}),
            restartPolicy="Never", terminationGracePeriodSeconds=1),
        # Its heap is level. The tiles in demand double, and no longer fit in the page cache.
        case("atlas", "slow/memory-limit", app(
            f"for i in 1 2 3 4; do {cached('/data/t$i', 24)}; done; " + hold(n(52, 58), (
                f"for i in $(seq {n(36, 42)}); do cat /data/t1 /data/t2 >/dev/null; sleep 1; done; "
                + forever("for i in 1 2 3 4 5 6; do cat /data/t? >/dev/null; done; sleep 0.2"))),
            memory=128)),
        # It loads a second model once, and is level before and after.
        case("scorer", HEALTHY, app(
            heap(f"take({n(70, 80)}); nap({n(30, 38)}); take({n(60, 70)}); nap(9999)"),
            memory=n(224, 256))),
        # An init container completes; the startup probe fails a few times, well within its budget.
        case("wiki", HEALTHY, app(
            hold(n(50, 60), f"sleep {n(10, 13)}; touch /tmp/up; {IDLE}"), memory=160,
            startupProbe=patient(probe("test -e /tmp/up", period=4, failures=15))),
             initContainers=[app(hold(n(40, 46), "sleep 3") + "; exit 0", memory=64,
                                 name="fetch")]),
    ])


def quotas(rng):
    """The limits keep the pods' CPU under a core. One pod has the disk."""
    n = rng.randint
    commit = ("dd if=/dev/zero of=/data/wal bs=128k count=128 oflag=direct conv=notrunc,fsync"
              " 2>/dev/null")
    return Scene("quotas", 52, [
        # The main container has room. Traffic rises, and its proxy is pinned at a small limit.
        case("storefront", "slow/cpu-limit",
             app(hold(n(40, 60), forever(f"{work(1)}; sleep 1")), memory=160, cpu=1000),
             app(f"for i in $(seq {n(12, 16)}); do {work(1)}; sleep 1; done; "
                 + forever(f"{work(n(28, 34))}; sleep 0.05"),
                 memory=64, cpu=n(9, 12) * 10, name="proxy")),
        # The check is prompt until a dozen workers share the quota with it. It then recovers.
        case("indexer", "liveness-probe/cpu-limit", app(
            once(f"sleep {n(14, 18)}; {spin(n(12, 14))}", IDLE), memory=128, cpu=250, request=100,
            livenessProbe=probe(work(n(20, 24)), period=4, failures=3, delay=3)),
             terminationGracePeriodSeconds=1),
        # It writes its journal synchronously without a pause, and waits for its own writes.
        case("journal", "slow/own-io", app(
            f"{store('/data/wal', 16)}; sleep {n(5, 8)}; {forever(commit)}", memory=128)),
        # Its short bursts always fit in one period's quota.
        case("ticker", HEALTHY, app(
            hold(n(16, 24), forever(f"{work(n(5, 7))}; sleep 0.7")), memory=96, cpu=800,
            request=200)),
    ])


def two_encoders(rng):
    """Two pods with large requests take the cores between them."""
    n = rng.randint
    return Scene("two-encoders", 52, [
        case("encoder-a", None, app(f"sleep {n(13, 15)}; {spin(4)}", request=750)),
        case("encoder-b", None, app(f"sleep {n(16, 19)}; {spin(3)}", request=550)),
        # Two workers with no CPU limit, beside an idle sidecar.
        case("pricing", "slow/neighbour-cpu", app(hold(n(30, 50), (
            f"for i in 1 2; do ({forever(work(n(14, 18)) + '; sleep 0.3')}) & done; wait")),
            memory=128, request=n(20, 30)), app(hold(8), memory=32, request=10, name="agent")),
        # It has a CPU limit, which it never reaches: its check waits for a core.
        case("tokens", "liveness-probe/neighbour-cpu", app(
            hold(n(12, 20)), memory=96, cpu=1500, request=10,
            livenessProbe=probe(work(n(52, 60)), period=3, failures=3, delay=3)),
             terminationGracePeriodSeconds=1),
        # While the node is full, this idle pod kills its own worker and passes on code 137.
        case("licensed", "crash", app(
            hold(n(24, 36), f"sleep {n(28, 34)}") + "; sleep 999 & echo licence expired >&2;"
            " kill -9 $!; wait $!; exit 137", memory=256, request=150), restartPolicy="Never"),
        # A Job that is done before the encoders start.
        case("rollup", HEALTHY, app(
            hold(n(36, 44), f"for i in 1 2 3 4 5; do {work(8)}; sleep 1; done") + "; exit 0",
            memory=96, request=100), restartPolicy="OnFailure"),
    ])


def scrub(rng):
    """A scrubber's two containers fill the disk's queue."""
    n = rng.randint

    def readers(name):
        path = f"/data/{name}"
        return app(f"{store(path, 96)}; sleep {n(12, 14)}; for i in $(seq {n(8, 9)}); do"
                   f" ({forever(read_direct(path, '8M'))}) & done; wait", name=name)

    commit = "dd if=/dev/zero of=/data/log bs=4k count=4 oflag=direct conv=notrunc 2>/dev/null"
    return Scene("scrub", 40, [
        case("scrubber", None, readers("left"), readers("right")),
        # Each transaction reads a few pages and writes a few: prompt until the scrub starts.
        case("inventory", "slow/neighbour-io", app(hold(n(30, 40), forever(
            read_direct("/data/pages", "16k", f"count={n(12, 16)}") + f"; {commit}; sleep 0.25")),
            memory=128, request=100),
             initContainers=[app(f"{store('/data/pages', 4)}; {store('/data/log', 1)}",
                                 name="seed")]),
        # It reads files too, but all from the page cache.
        case("assets", HEALTHY, app(
            f"{cached('/data/pack', n(4, 6))}; " + forever("cat /data/pack >/dev/null; sleep 1"),
            memory=128, request=400)),
    ])


def scenes(rng) -> list[Scene]:
    return [scene(rng) for scene in (long_afternoon, quotas, two_encoders, scrub)]
