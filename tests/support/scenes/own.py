"""The incidents that the rules of `why` were written with in mind."""
from support.kubelet import container
from support.pods import BURN, IDLE, hold
from support.scenes import HEALTHY, Case, Scene
from support.why import POLITE, WAIT, probe

SCRATCH = {"volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}]}


def case(name, truth, script, limits=None, requests=None, spec=None, **fields):
    resources = {"limits": limits or {}, "requests": {"cpu": "10m", **(requests or {})}}
    return Case(name, truth, {"containers": [container("app", script, resources=resources,
                                                       **fields)], **(spec or {})})


def scratch(**options):
    return {"volumes": [{"name": "scratch", "emptyDir": options}]}


def grow(mebibytes_a_second, seconds=9999):
    """One process that keeps what it has taken, and then stays as it is."""
    return (f"awk 'BEGIN {{ for (s = \"x\"; length(s) < 500000;) s = s s; while (t++ < {seconds})"
            f" {{ for (j = 0; j < {2 * mebibytes_a_second}; j++) kept[++i] = i s;"
            " system(\"sleep 1\") }; system(\"sleep 9999\") }'")


def take(mebibytes):
    return f"dd if=/dev/zero of=/dev/null bs={mebibytes}M count=1"


def fails_after(seconds):
    """The script and the probe of a program that hangs after so long."""
    return (f"{POLITE} touch /tmp/well; (sleep {seconds}; rm /tmp/well) & ",
            probe("[ -e /tmp/well ]"))


def calm(rng):
    limit = rng.randint(64, 96)
    memory = {"memory": f"{limit}Mi"}
    hangs, hang_probe = fails_after(rng.randint(20, 30))
    never = {"restartPolicy": "Never"}
    slow_check = probe("i=0; while [ $i -lt 60000 ]; do i=$((i+1)); done", delay=15)
    return Scene("calm", 55, [
        case("leak", "oom-kill/leak", f"exec {grow(3)}", memory, spec=never),
        case("late-leak", "oom-kill/leak", f"sleep {rng.randint(8, 14)}; exec {grow(4)}", memory,
             spec=never),
        case("spike", "oom-kill/spike", f"sleep {rng.randint(20, 40)}; exec {take(2 * limit)}",
             memory, spec=never),
        case("too-small", "oom-kill/memory-limit", f"exec {take(limit + 30)}", memory),
        case("growing", "memory-growth/leak", f"exec {grow(1)}",
             {"memory": f"{rng.randint(150, 300)}Mi"}),
        case("crash", "crash", f"sleep {rng.randint(1, 5)}; exit {rng.randint(1, 9)}"),
        case("hang", "liveness-probe", hangs + WAIT, livenessProbe=hang_probe),
        case("never-up", "startup-probe", POLITE + WAIT, startupProbe=probe("false", failures=8)),
        case("starved", "liveness-probe/cpu-limit", BURN, {"cpu": "30m"}, livenessProbe=slow_check),
        case("capped", "slow/cpu-limit", BURN, {"cpu": f"{rng.randint(50, 120)}m"}),
        case("filler", "evicted/own-storage",
             f"sleep 3; for i in $(seq {rng.randint(25, 40)}); do head -c 1m /dev/zero; sleep 0.2;"
             f" done | tee /scratch/cache >/dev/null; {IDLE}", spec=scratch(sizeLimit="16Mi"),
             **SCRATCH),
        case("idle", HEALTHY, IDLE, memory),
        case("warmed", HEALTHY, f"exec {grow(3, seconds=rng.randint(10, 15))}", memory),
        case("sawtooth", HEALTHY, f"while :; do timeout 9 {grow(3)}; done", memory),
        case("done", HEALTHY, f"sleep {rng.randint(5, 20)}", spec=never)])


def crowded(rng):
    hog = f"for i in 1 2 3; do ({BURN}) & done; {BURN}"
    slow_check = probe("i=0; while [ $i -lt 60000 ]; do i=$((i+1)); done", delay=35)
    return Scene("crowded", 50, [
        case("hog", None, hog, requests={"cpu": "1200m"}),
        case("victim", "slow/neighbour-cpu", BURN, requests={"cpu": f"{rng.randint(50, 150)}m"}),
        case("unheard", "liveness-probe/neighbour-cpu", BURN, livenessProbe=slow_check),
        case("asleep", HEALTHY, hold(rng.randint(10, 40)))])


def disk(rng):
    fill = "dd if=/dev/zero of=/scratch/data bs=1M count=100 conv=fsync; "
    reread = "while :; do cat /scratch/data >/dev/null; done"
    direct = "while :; do dd if=/scratch/data of=/dev/null bs=4k iflag=direct; done"
    return [Scene("thrashing", 42, [case("thrash", "slow/memory-limit", fill + reread,
                                         {"memory": f"{rng.randint(12, 20)}Mi"}, spec=scratch(),
                                         **SCRATCH)]),
            Scene("reading", 42, [case("reader", "slow/own-io", fill + direct, spec=scratch(),
                                       **SCRATCH)])]


def scenes(rng):
    return [calm(rng), crowded(rng), *disk(rng)]
