"""How much was checked of the files that ask for a GPU."""

from collections import Counter, defaultdict
from pathlib import Path

from webhook.analysis.fit.phrases import counted
from webhook.tools.check.checking import Result
from webhook.tools.check.finding_files import absolute
from webhook.tools.check.fragments.parts import UNCHECKED

WHOLE, PART, NONE = "whole", "part", "none"


class Coverage:
    def __init__(self, results: list[Result], rendered_from: set[Path]) -> None:
        self.unchecked: Counter[str] = Counter()
        """By kind."""
        depths: dict[Path, set[str]] = defaultdict(set, {path: {WHOLE} for path in rendered_from})
        for result in results:
            manifest = result.manifest
            is_unchecked = any(remark.rule == UNCHECKED for remark in manifest.remarks)
            if is_unchecked and not result.skipped:
                self.unchecked[manifest.part or manifest.kind] += 1
            if is_unchecked or manifest.has_gpu_pod:
                depth = PART if manifest.fragments else NONE if is_unchecked else WHOLE
                depths[absolute(result.file)].add(NONE if result.skipped else depth)
        by_depth = Counter(found.pop() if len(found) == 1 else PART for found in depths.values())
        self.files = {depth: by_depth[depth] for depth in (WHOLE, PART, NONE)}

    def lines(self) -> list[str]:
        """None for one file that was checked whole, of which the totals say all."""
        whole, part, none = self.files.values()
        kinds = ", ".join(f"{count} {kind}" for kind, count in self.unchecked.most_common())
        unchecked = f"[{UNCHECKED}] GPU requests outside any whole Pod spec, which -v lists: {kinds}"
        asking = counted(whole + part + none, "file asks", "files ask")
        files = f"{asking} for a GPU: {whole} checked whole, {part} in part, {none} not at all"
        return [*([unchecked] if kinds else []), *([files] if whole > 1 or part or none else [])]
