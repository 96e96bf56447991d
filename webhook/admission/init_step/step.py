"""The init step: reads the app's configs, and writes patched copies into its emptyDir."""

import os
from pathlib import Path

from webhook.admission.init_step import names
from webhook.admission.init_step.app_files import AppFiles
from webhook.admission.init_step.arguments import Job
from webhook.admission.init_step.references import check_references
from webhook.analysis.indices import files, messages
from webhook.analysis.indices.files import ConfigFile
from webhook.analysis.indices.mapping import Decision, decide
from webhook.analysis.indices.sites import ConfigError
from webhook.model.errors import UserError
from webhook.model.text.atomic import write_atomically

_MAX_LOG_LINES = 40


def run(job: Job) -> list[str]:
    """Returns the log. Nothing is written until every file has been read and the map holds."""
    app = AppFiles(job)
    log: list[str] = []
    loaded = [each for path in (*job.listed, *job.found) if (each := _load(app, path, log))]
    configs = [config for config, _ in loaded]
    try:
        decision = decide([config.document for config in configs], job.map.gpus, job.map)
    except UserError as error:
        raise UserError(f"{', '.join(config.path for config in configs if config.sites)}: {error}") from None
    log += check_references(app, configs, decision.map)
    try:
        for source in job.copies:
            _copy(_snapshot(Path(source.folder)), app.destination(source.path))
        for (config, status), changes in zip(loaded, decision.changes, strict=True):
            write_atomically(app.destination(config.path), config.patched(changes), status)
    except OSError as error:
        raise UserError(f"cannot copy {error.filename or 'a file'}: {_cause(error)}") from None
    return _diff(configs, decision) + log


def _load(app: AppFiles, path: str, log: list[str]) -> tuple[ConfigFile, os.stat_result] | None:
    """A listed file must load. One that admission found may have left its ConfigMap since."""
    try:
        data, status = app.read(path)
        return files.load(path, data, tuple(app.job.declared)), status
    except OSError as error:
        problem = f"{path}: {_cause(error)}"
        if isinstance(error, FileNotFoundError):
            problem += f"; correct {names.CONFIG_FILES}, which takes paths as the container sees them"
    except ConfigError as error:
        problem = str(error)
    if path in app.job.listed:
        raise UserError(problem)
    log.append(f"warning: not patched: {problem}")
    return None


def _cause(error: OSError) -> str:
    if isinstance(error, PermissionError):
        return f"user {os.getuid()} may not read it; set securityContext.runAsUser to one who may"
    return error.strerror or str(error)


def _snapshot(folder: Path) -> Path:
    """The kubelet swaps `..data` on an update; resolving it once keeps all files of one version."""
    return (folder / "..data").resolve() if (folder / "..data").is_dir() else folder


def _copy(source: Path, target: Path) -> None:
    if not source.is_dir():
        write_atomically(target, source.read_bytes(), source.stat())
        return
    target.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        _copy(entry, target / entry.name)


def _diff(configs: list[ConfigFile], decision: Decision) -> list[str]:
    """Keys and indices only: the rest of a line may be secret."""
    log = []
    for number, (config, changes) in enumerate(zip(configs, decision.changes, strict=True)):
        lines = config.lines(change.site for change in changes)
        entries = [f"{config.path}:{line}: {change}" for line, change in zip(lines, changes, strict=True)]
        if not changes:
            entries.append(f"{config.path}: {'unchanged' if config.decoded else 'binary, copied as it is'}")
        entries += (f"warning: {doubt}" for doubt in config.doubts(decision, number, names.HOW_TO_DECLARE))
        log += entries[:_MAX_LOG_LINES]
        if len(entries) > _MAX_LOG_LINES:
            log.append(f"{config.path}: and {len(entries) - _MAX_LOG_LINES} more")
    return [*log, "warning: " + "; ".join(messages.sharing_and_fix(decision))] if decision.shared else log
