"""Reviews a second, latency and memory of the servers."""

from statistics import median

from tests.benchmarks import servers
from tests.benchmarks.table import Row, at_least, at_most
from webhook.sandbox.control_plane import ControlPlane

# The allocator takes memory in arenas of 1 MiB, so less than that is no trend.
_NO_GROWTH_MIB = 1


def _alternating(contenders, size):
    """Each server's median rate and median p99. They take turns, so that noise reaches all alike."""
    for server in contenders.values():
        server.load(1)
    rounds = [
        {name: server.load(size.seconds) for name, server in contenders.items()} for _ in range(size.rounds)
    ]
    rates = {name: median(each[name].per_second for each in rounds) for name in contenders}
    return rates, {name: median(each[name].p99_ms for each in rounds) for name in contenders}


def _growth(server, size):
    before, reviews = server.resident_mib(), 0
    while reviews < size.reviews:
        reviews += server.load(size.seconds).reviews
    after = server.resident_mib()
    figures = f"{before:.1f} to {after:.1f} MiB"
    return at_most(
        f"memory growth over {size.reviews:,} reviews", figures, after - before, _NO_GROWTH_MIB, " MiB"
    )


def rows(size):
    with ControlPlane() as small, ControlPlane() as large:
        servers.add_nodes(small, 5)
        servers.add_nodes(large, size.nodes)
        ours, many = servers.warden(small), servers.warden(large)
        idle = ours.resident_mib()
        contenders = {
            "ours": ours,
            "opa": servers.opa(small),
            "many": many,
        }
        rate, p99 = _alternating(contenders, size)

        def against(first, second):
            return f"{rate[first]:,.0f} / {rate[second]:,.0f}", rate[first] / rate[second]

        figures, ratio = against("ours", "opa")
        yield Row("reviews/s, against OPA", figures, f"{ratio:.2f}x")
        latencies = f"{p99['ours']:.1f} / {p99['opa']:.1f} ms"
        yield at_most("p99 at 16 connections, against OPA", latencies, p99["ours"] / p99["opa"], 0.5)
        yield at_least(f"reviews/s with {size.nodes:,} nodes, against 5", *against("many", "ours"), 0.9)
        yield Row("memory, idle", "", f"{idle:.0f} MiB", "at most 100 MiB", idle <= 100)
        loaded = many.resident_mib()
        yield Row(
            f"memory with {size.nodes:,} nodes", "", f"{loaded:.0f} MiB", "at most 150 MiB", loaded <= 150
        )
        yield _growth(ours, size)
