"""What admission, the init step and `remap` all have to say. It names keys and indices, and nothing else."""

from webhook.analysis.indices.mapping import Decision, spell
from webhook.analysis.indices.sites import Role, Site


def gpus_phrase(gpus: int) -> str:
    return {1: "only GPU 0", 2: "GPUs 0 and 1"}.get(gpus, f"GPUs 0 to {gpus - 1}")


def doubt_and_fix(site: Site, gpus: int, how_to_declare: str, place: str = "") -> tuple[str, str]:
    """`how_to_declare` has a {} for the key."""
    where = f" in {place}" if place else ""
    if site.role == Role.UUID:
        return f"{site.key}{where} names a GPU by UUID, which it may not be given", "write an index from 0"
    said = f"{site.key} {spell(site.numbers)}{where}"
    by_hand = f"write it for {gpus_phrase(gpus)}"
    if site.role == Role.TILES:
        return f"{said} names more cards or tiles than it has, and was left as it is", "count them from 0"
    if site.role == Role.UNSURE:
        fix = by_hand if " " in site.key else how_to_declare.format(site.key)
        return f"{said} may be a GPU index, and was left as it is", f"if it is one, {fix}"
    return f"{said} does not match its GPUs, and gpu-warden does not rewrite {site.form}", by_hand


def sharing_and_fix(decision: Decision) -> tuple[str, str]:
    cause = f"indices {spell(decision.shared)} are more than the GPUs that it sees, so some now share one"
    more = f"use {len(decision.shared)} GPUs"
    return cause, f"lower {', '.join(decision.counts[:5])} to match, or {more}" if decision.counts else more
