"""A verdict on every GPU node."""

import asyncio
from collections.abc import Sequence

from webhook.analysis.inventory import capacity
from webhook.model.pod.model import Json
from webhook.tools.diagnosis.answer import Answer
from webhook.tools.diagnosis.evidence import Evidence
from webhook.tools.diagnosis.gpu_nodes import GpuCluster, GpuNode
from webhook.tools.diagnosis.node import diagnose

_AT_ONCE = 8


def told(answer: Answer | None) -> Json:
    return {key: (answer and getattr(answer, key)) or None for key in ("reason", "cause", "fix", "evidence")}


async def verdicts(
    cluster: GpuCluster, chosen: Sequence[GpuNode], evidence: Evidence, *, named: bool
) -> list[Json]:
    """A node that may have no GPU at all is examined only if it was `named`."""
    offers: dict[str, list[Json]] = {}
    for row in capacity.rows(cluster.inventory):
        offers.setdefault(row["node"], []).append({key: row[key] for key in ("resource", "total", "product")})
    turns = asyncio.Semaphore(_AT_ONCE)

    async def verdict(node: GpuNode) -> Json:
        fault, state = None, "set-aside" if node.is_set_aside else "unsure"
        if not node.is_set_aside and (node.is_certain or named):
            async with turns:
                fault = await diagnose(node, cluster.inventory, evidence)
            state = "fault" if fault else "sound"
        where = (fault and fault.node_fault()) or {"node": node.name, "link": None, "pod": None}
        return {**where, "state": state, "offers": offers.get(node.name, []), **told(fault)}

    return await asyncio.gather(*map(verdict, chosen))
