"""A pipeline is spread over several DeepStream configs, and all of them must move together."""

from contextlib import suppress

from webhook.admission.init_step import names
from webhook.admission.init_step.app_files import AppFiles, OutOfSightError
from webhook.analysis.indices import files
from webhook.analysis.indices.files import ConfigFile
from webhook.analysis.indices.mapping import IndexMap
from webhook.analysis.indices.sites import ConfigError
from webhook.model.errors import UserError

_MAX_FOLLOWED = 256
_HOLDS_NO_INDEX = "ll-config-file"  # a tracker takes its GPU from the group that names this file


def check_references(app: AppFiles, configs: list[ConfigFile], index_map: IndexMap) -> list[str]:
    """Fails if a file that is referred to needs a patch and gets none. Returns warnings."""
    is_moved = any(index_map.moves(number) for number in (*index_map.granted, *index_map.within))
    seen = {app.real(config.path) for config in configs}
    queue = [(config, config.path in app.job.listed) for config in configs]
    missing: dict[str, str] = {}
    warnings = []
    while queue and len(seen) < _MAX_FOLLOWED + len(configs):
        config, is_listed = queue.pop(0)
        for path, site in files.references(app.real(config.path), config.sites):
            said = f"{config.path} refers to {path}"
            with suppress(OSError):  # a reference that leads nowhere is for the app to report
                if app.real(path) in seen:
                    continue
                seen.add(app.real(path))
                try:
                    referred = files.load(path, app.read(path)[0], tuple(app.job.declared))
                except (OutOfSightError, ConfigError) as error:
                    if site.key == _HOLDS_NO_INDEX:
                        continue
                    if is_moved and is_listed and isinstance(error, OutOfSightError):
                        missing[path] = f"{said}, which can only be checked if it is listed"
                    else:
                        warnings.append(
                            f"warning: {said}, which was not checked; list it in {names.CONFIG_FILES}"
                        )
                    continue
                queue.append((referred, is_listed))
                if index_map.moves_any(referred.sites):
                    missing[path] = f"{said}, whose GPU indices must change too"
    if missing:
        prefix = f"{app.job.container}:" if app.job.container else ""
        entries = [*app.job.annotation.replace("\n", ",").split(","), *(prefix + path for path in missing)]
        annotation = ",".join(filter(None, map(str.strip, entries)))
        first, *others = list(missing.values())[:5]
        fix = ["Write this annotation on the Pod:", f'{names.CONFIG_FILES}: "{annotation}"']
        raise UserError(first).with_details("\n".join([*others, *fix]))
    return warnings
