"""A replica's memory, idle and over many reviews. Other work on the machine does not disturb this part."""

from tests.benchmarks import loads, nodes, servers
from tests.benchmarks.table import at_most
from tests.support.control_plane import ControlPlane

# The allocator takes memory in arenas of 1 MiB, so less than that is no trend.
_NO_GROWTH_MIB = 1


def rows(size, chosen):
    with ControlPlane() as plane:
        nodes.add_real_sized(plane, 5)
        server = servers.warden(plane)
        yield at_most("memory, idle", "", server.resident_mib(), 110, " MiB")
        bodies = server.prepare(loads.reviews(plane, chosen[0].pods))
        server.drive(bodies, size.seconds * size.rounds)  # opens its connections and fills its caches
        before, goal = server.resident_mib(), server.answered + size.reviews
        while server.answered < goal:
            server.drive(bodies, size.seconds)
        after = server.resident_mib()
        measure = f"memory growth over {size.reviews:,} reviews"
        yield at_most(measure, f"{before:.1f} to {after:.1f} MiB", after - before, _NO_GROWTH_MIB, " MiB")
