"""Filters, ID prefixes and errors are containerd's, which is asked the same questions."""
import os
import types

import grpc
import pytest

from support.cri import status_of
from support.pods import Pod
from support.wait import until


@pytest.fixture(scope="module")
def world(containerd, cristat):
    cri = containerd.cri
    with Pod(cri, "web", labels={"tier": "front", "team": "a"}) as web, \
            Pod(cri, "db", labels={"tier": "back", "team": "a"}) as db:
        made = types.SimpleNamespace(
            web=web, db=db,
            app=web.run("app", labels={"role": "main", "colour": "red"}, attempt=3),
            sidecar=web.run("sidecar", labels={"role": "side", "colour": "red", "blank": ""}),
            store=db.run("store", labels={"role": "main"}),
            exited=db.run("exited", "true"))
        made.exited.wait_for_exit()
        # Containers are added until two IDs start alike: seventeen at the most.
        ids = [made.app.id, made.sidecar.id, made.store.id, made.exited.id]
        while len(ids) == 4 or len({id[0] for id in ids}) == len(ids):
            made.created = db.create(f"created-{len(ids)}")
            ids.append(made.created.id)
        ids.sort()
        made.ambiguous = max(map(os.path.commonprefix, zip(ids, ids[1:])), key=len)
        yield made


CONTAINER_FILTERS = {
    "empty": lambda w: {},
    "id": lambda w: {"id": w.app.id},
    "id-prefix": lambda w: {"id": w.app.id[:12]},
    "ambiguous-prefix": lambda w: {"id": w.ambiguous},
    "unknown-id": lambda w: {"id": "no-such"},
    "id-of-a-pod": lambda w: {"id": w.web.id},
    "exited": lambda w: {"id": w.exited.id},
    "created": lambda w: {"id": w.created.id},
    "pod": lambda w: {"pod_id": w.web.id},
    "pod-prefix": lambda w: {"pod_id": w.db.id[:12]},
    "unknown-pod": lambda w: {"pod_id": "no-such"},
    "id-in-its-pod": lambda w: {"id": w.app.id, "pod_id": w.web.id},
    "id-in-another-pod": lambda w: {"id": w.app.id, "pod_id": w.db.id},
    "label": lambda w: {"labels": {"role": "main"}},
    "two-labels": lambda w: {"labels": {"role": "main", "colour": "red"}},
    "other-value": lambda w: {"labels": {"role": "none"}},
    "blank-value": lambda w: {"labels": {"blank": ""}},
    "label-of-the-pod": lambda w: {"labels": {"tier": "front"}},
    "label-and-pod": lambda w: {"labels": {"role": "main"}, "pod_id": w.db.id},
}
POD_FILTERS = {
    "empty": lambda w: {},
    "id": lambda w: {"id": w.web.id},
    "id-prefix": lambda w: {"id": w.db.id[:12]},
    "unknown-id": lambda w: {"id": "no-such"},
    "label": lambda w: {"labels": {"team": "a"}},
    "two-labels": lambda w: {"labels": {"team": "a", "tier": "back"}},
    "id-and-other-label": lambda w: {"id": w.web.id, "labels": {"tier": "back"}},
}
CONTAINER_IDS = {
    "whole": lambda w: w.app.id,
    "prefix": lambda w: w.sidecar.id[:12],
    "ambiguous": lambda w: w.ambiguous,
    "empty": lambda w: "",
    "unknown": lambda w: "no-such",
    "too-long": lambda w: w.app.id + "0",
    "exited": lambda w: w.exited.id,
    "created": lambda w: w.created.id,
    "of-a-pod": lambda w: w.web.id,
}
POD_IDS = {
    "whole": lambda w: w.web.id,
    "prefix": lambda w: w.web.id[:12],
    "empty": lambda w: "",
    "unknown": lambda w: "no-such",
    "of-a-container": lambda w: w.app.id,
}


def cases(table):
    return pytest.mark.parametrize("case", table.values(), ids=table)


def outline(containers):
    return {c.attributes.id: (c.attributes, c.HasField("cpu"), c.HasField("memory"))
            for c in containers}


def outcome(call, id):
    try:
        return call(id=id).stats.attributes
    except grpc.RpcError as error:
        return error.code()


@cases(CONTAINER_FILTERS)
def test_container_filters(containerd, cristat, world, case):
    expected = outline(containerd.cri.containers(**case(world)).values())
    assert outline(cristat.cri.containers(**case(world)).values()) == expected
    batches = cristat.cri.StreamContainerStats(filter=case(world))
    assert all(batch.stats for batch in batches), "a stream has no empty message"
    assert outline(c for batch in batches for c in batch.stats) == expected
    assert sum(len(batch.stats) for batch in batches) == len(expected)


@cases(POD_FILTERS)
def test_pod_filters(containerd, cristat, world, case):
    def pod_outline(pods):
        return sorted(((pod.attributes.id, pod.attributes,
                        {c.attributes.id for c in pod.linux.containers if c.HasField("cpu")})
                       for pod in pods), key=lambda entry: entry[0])

    expected = pod_outline(containerd.cri.pods(**case(world)).values())
    assert pod_outline(cristat.cri.pods(**case(world)).values()) == expected
    batches = cristat.cri.StreamPodSandboxStats(filter=case(world))
    assert all(batch.stats for batch in batches), "a stream has no empty message"
    assert pod_outline(pod for batch in batches for pod in batch.stats) == expected


def test_no_filter_is_an_empty_filter(cristat, world):
    assert len(cristat.cri.ListContainerStats().stats) == len(cristat.cri.containers()) >= 5
    assert len(cristat.cri.ListPodSandboxStats().stats) == len(cristat.cri.pods()) == 2


@cases(CONTAINER_IDS)
def test_one_container(containerd, cristat, world, case):
    expected = outcome(containerd.cri.ContainerStats, case(world))
    assert outcome(cristat.cri.ContainerStats, case(world)) == expected


@cases(POD_IDS)
def test_one_pod(containerd, cristat, world, case):
    expected = outcome(containerd.cri.PodSandboxStats, case(world))
    assert outcome(cristat.cri.PodSandboxStats, case(world)) == expected


def test_a_stopped_pod_is_left_out_of_lists(containerd, cristat, world, new_pod):
    """As containerd 2 does. containerd 1.6 fails the whole list instead."""
    pod = new_pod("stopped")
    assert pod.id in cristat.cri.pods()
    pod.stop()
    assert cristat.cri.pods().keys() == {world.web.id, world.db.id}
    assert outcome(cristat.cri.PodSandboxStats, pod.id) == \
        outcome(containerd.cri.PodSandboxStats, pod.id)


def test_these_answers_are_cristats_own(cristat, world):
    """Otherwise the tests above would compare containerd with itself."""
    before = cristat.calls("answered")
    cristat.cri.containers()
    cristat.cri.containers(id=world.app.id[:12])
    cristat.cri.pods(labels={"team": "a"})
    cristat.cri.ContainerStats(id=world.app.id[:12])
    cristat.cri.PodSandboxStats(id=world.web.id)
    cristat.cri.StreamContainerStats()
    cristat.cri.StreamPodSandboxStats()
    until(lambda: cristat.calls("answered") == before + 7, "seven answered calls", seconds=3)


def test_a_malformed_request_is_refused_and_does_no_harm(cristat, world):
    call = cristat.cri.channel.unary_unary("/runtime.v1.RuntimeService/ListContainerStats")
    assert status_of(lambda: call(b"\x0a\xff\xff", timeout=10)) != grpc.StatusCode.OK
    assert world.app.id in cristat.cri.containers()
