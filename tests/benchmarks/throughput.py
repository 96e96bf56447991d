"""Reviews a second, and latency, on one core."""

from statistics import median

from tests.benchmarks import loads, nodes, pods, servers
from tests.benchmarks.table import Row, at_least, at_most
from tests.support.control_plane import ControlPlane


def _side_by_side(contenders, reviews, size):
    """Each server's median rate and median p99. They take turns, so that noise reaches all alike."""
    files = {server: server.prepare(reviews) for server in contenders}
    rounds = [
        [server.drive(file, size.seconds) for server, file in files.items()] for _ in range(size.rounds)
    ]
    return [servers.Result(*map(median, zip(*each, strict=True))) for each in zip(*rounds, strict=True)]


def _rates(first, second):
    return f"{first.per_second:,.0f} / {second.per_second:,.0f}", first.per_second / second.per_second


def _with_many_nodes(plane, few, typical, size):
    with ControlPlane() as large:
        loads.furnish(large, large.create_namespace(loads.TEAM), typical.pods)
        nodes.add_real_sized(large, size.nodes)
        _keep_off_the_servers_core(large)
        many = servers.warden(large)
        results = _side_by_side([many, few], loads.reviews(plane, typical.pods), size)
        yield at_least(f"reviews/s with {size.nodes:,} nodes, against 5", *_rates(*results), 0.9)
        yield at_most(f"memory with {size.nodes:,} nodes", "", many.resident_mib(), 160, " MiB")


def _keep_off_the_servers_core(plane):
    for process in plane.processes.values():
        servers.pin(process, servers.LOAD_CORE)


def _against_opa(plane, ours, chosen, size):
    contenders = [ours, servers.opa(plane)]
    for load in chosen:
        us, opa = _side_by_side(contenders, loads.reviews(plane, load.pods), size)
        yield at_least(f"{load.name}: reviews/s, against OPA", *_rates(us, opa), 2)
        latencies = f"{us.p99_ms:.1f} / {opa.p99_ms:.1f} ms"
        yield at_most(f"{load.name}: p99, against OPA", latencies, us.p99_ms / opa.p99_ms, 1)
    for name, made in (
        ("have an index to rewrite", pods.with_an_index),
        ("mount a ConfigMap", pods.with_a_config_map),
    ):
        reviews = loads.reviews(plane, made(size.distinct))
        figures, ratio = _rates(
            *_side_by_side(contenders, reviews, size._replace(rounds=min(size.rounds, 3)))
        )
        yield Row(f"Pods that all {name}: reviews/s, against OPA", figures, f"{ratio:.2f}x")


def rows(size, chosen):
    with ControlPlane() as plane:
        nodes.add_real_sized(plane, 5)
        _keep_off_the_servers_core(plane)
        ours = servers.warden(plane)
        yield from _with_many_nodes(plane, ours, chosen[0], size)
        nodes.add_suitable(plane, [each for load in chosen for each in load.pods])
        yield from _against_opa(plane, ours, chosen, size)
