"""Four pods that each go wrong in their own way, for a kubelet to run."""
from support.kubelet import container

SCRATCH = [{"name": "scratch", "mountPath": "/scratch"}]
LEAK = ("awk 'BEGIN { for (s = \"x\"; length(s) < 2000000;) s = s s;"
        " for (;;) { kept[++i] = i s; system(\"sleep 0.25\") } }'")
BURSTS = "while :; do timeout 1.5 md5sum /dev/zero; sleep 3; done"
FILL = ("sleep 3; (for i in 1 2 3 4; do head -c 7936k /dev/zero; sleep 0.8; done) |"
        " tee /scratch/cache >/dev/null; exec sleep 9999")
HOG = ("sleep 4; (for i in 1 2 3 4 5; do head -c 50m /dev/zero; sleep 0.6; done) |"
       " dd of=/scratch/dump bs=1M conv=fsync; exec sleep 9999")


def start(kubelet):
    """Returns the names that kubelet gives the pods, by their short names."""
    def add(name, script, limits, **spec):
        mounts = SCRATCH if "volumes" in spec else []
        return kubelet.add_pod(name, container("app", script, resources={"limits": limits},
                                               volumeMounts=mounts), labels={"app": name}, **spec)

    def scratch(**options):
        return [{"name": "scratch", "emptyDir": options}]

    return {
        # On cgroup v1 the shell outlives its child, so the runtime never reports this kill.
        "leaky": add("leaky", f"sleep 2; {LEAK}; sleep 3; exit 3", {"memory": "64Mi"},
                     restartPolicy="Never"),
        "bursty": add("bursty", BURSTS, {"cpu": "100m"}),
        "filling": add("filling", FILL, {}, volumes=scratch(medium="Memory", sizeLimit="32Mi")),
        "hog": add("hog", HOG, {}, volumes=scratch())}
