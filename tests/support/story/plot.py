"""The acts of a story: first those that once gave wrong answers, and then some drawn by a seed."""
import itertools
import random
import signal

from support.kubelet import NODE_NAME
from support.story.truth import MARGIN, UNWRITTEN

NAMESPACES = PAIR, SHOP, OPS, BANK = "story-pair", "story-shop", "story-ops", "story-bank"
STEADY, FAST, DOOMED = "spot-steady", "spot-fast", "spot-doomed"
LONG_NAME = "a-deployment-whose-name-has-fifty-characters-in-it"
# The workloads of SHOP that the drawn acts move and kill.
EXTRAS = ["cart", "search"]
MAX_DRAWN_NODES = 2
IO_PERIOD = 10  # An agent misses what a pod writes after the last of these sweeps.


def opening(stage, audit):
    stage.join(STEADY)
    stage.join(FAST, clock_offset=3600)
    stage.join(DOOMED)
    stage.deploy(OPS, "logs", kind="DaemonSet")
    stage.deploy(PAIR, "large", node=STEADY, holds=150, request=160, limit=200)
    stage.deploy(PAIR, "small", node=NODE_NAME, holds=10)
    stage.deploy(BANK, "vault", node=NODE_NAME)
    stage.deploy(SHOP, "db", kind="StatefulSet", node=STEADY, millicores=70)
    stage.deploy(SHOP, "api", node=NODE_NAME, millicores=100)
    stage.deploy(SHOP, "leaky", node=DOOMED, limit=200, request=64)
    stage.deploy(SHOP, LONG_NAME, node=FAST, holds=20, millicores=30)
    for name in EXTRAS:
        stage.deploy(SHOP, name, node=DOOMED)
    stage.await_agents()
    stage.await_pods()
    written_at = stage.write(SHOP, "db", 20)
    stage.oom_kill(SHOP, "leaky")
    stage.oom_kill(SHOP, "db")
    stage.deploy(SHOP, "api")
    stage.await_pods()
    stage.let_pass(IO_PERIOD + MARGIN, since=written_at)
    stage.deploy(SHOP, "db", node=NODE_NAME)
    stage.await_pods()
    stage.write(SHOP, "db", 10)

    stage.stop_agent(STEADY)
    stage.deploy(SHOP, "api")
    replace_node(stage, DOOMED, lambda: NODE_NAME)
    stage.let_pass(MARGIN)
    stage.deploy(SHOP, "api")
    stage.await_pods()
    stage.let_pass(MARGIN + UNWRITTEN)
    audit.briefly("while an agent is down")
    stage.start_agent(STEADY)
    stage.kill_replicas(2)


def replace_node(stage, name, choose_node):
    stage.vanish(name)
    for (where, workload), plan in stage.workloads.items():
        if plan["node"] == name:
            stage.deploy(where, workload, node=choose_node())
    stage.await_pods()


class Chance:
    """Each act returns False if the cluster's state does not allow it."""

    def __init__(self, stage, seed):
        self.stage, self.random = stage, random.Random(seed)
        self.names = (f"spot-{number}x" for number in itertools.count(1))

    def play(self, count):
        """Deals the acts like cards, so that even a short story has most kinds."""
        deck = []
        while count:
            if not deck:
                deck = [self.join, self.vanish, self.roll_out, self.roll_out, self.oom_kill,
                        self.stop_agent, self.start_agent, self.kill_replicas]
                self.random.shuffle(deck)
            if deck.pop()() is not False:
                count -= 1
                self.stage.let_pass(self.random.uniform(0, 4))

    def finish(self):
        while self.start_agent() is not False:
            pass
        self.stage.let_pass(MARGIN + UNWRITTEN)

    def _any(self, choices):
        return self.random.choice(choices) if choices else None

    def _drawn_nodes(self):
        return [name for name in self.stage.spots if name not in (STEADY, FAST)]

    def _spots(self, answers):
        nodes = self.stage.truth.nodes
        return [name for name in self.stage.spots if nodes[name].answers == answers]

    def _home(self):
        # An agent with a wrong clock and a runtime with a right one disagree on when pods ended.
        return self._any([NODE_NAME, STEADY, *self._drawn_nodes() * 3])

    def join(self):
        if len(self._drawn_nodes()) == MAX_DRAWN_NODES:
            return False
        name = next(self.names)
        self.stage.join(name)
        self.stage.deploy(SHOP, self._any(EXTRAS), node=name)
        self.stage.await_agents()
        self.stage.await_pods()

    def vanish(self):
        if not (name := self._any(self._drawn_nodes())):
            return False
        replace_node(self.stage, name, self._home)

    def roll_out(self):
        self.stage.deploy(SHOP, self._any(EXTRAS), node=self._home(),
                          replicas=self.random.randint(1, 3), holds=self.random.randint(2, 20),
                          millicores=self.random.randint(1, 40), request=self.random.randint(8, 60))
        self.stage.await_pods()

    def oom_kill(self):
        recorded = [name for name in EXTRAS
                    if self.stage.truth.nodes[self.stage.workloads[SHOP, name]["node"]].answers]
        if not recorded:
            return False
        self.stage.oom_kill(SHOP, self._any(recorded))

    def stop_agent(self):
        if not (name := self._any(self._spots(answers=True))):
            return False
        self.stage.stop_agent(name, self._any([signal.SIGTERM, signal.SIGKILL]))
        self.stage.let_pass(2 * MARGIN)

    def start_agent(self):
        if not (name := self._any(self._spots(answers=False))):
            return False
        self.stage.start_agent(name)

    def kill_replicas(self):
        self.stage.kill_replicas(self.random.randint(1, 2))
