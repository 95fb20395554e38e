"""Incidents whose truth is known, as pods for the lab's cluster. `why` is scored on them.

Each of the other modules has `scenes(rng)`, which takes a seeded random.Random.
"""
import dataclasses

HEALTHY = "healthy"


@dataclasses.dataclass
class Case:
    """A pod, and what an expert who knew its script would say of it at the end of its scene.

    truth: HEALTHY, "CAUSE" or "CAUSE/ROOT_CAUSE", or None for a pod that only sets the scene.
    spec:  the Pod's `spec`.
    """
    name: str
    truth: str | None
    spec: dict


@dataclasses.dataclass
class Scene:
    """Pods that start together, and have the node to themselves for so many seconds."""
    name: str
    seconds: int
    cases: list[Case]
