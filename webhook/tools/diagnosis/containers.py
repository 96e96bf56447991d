"""Finds the container of a Pod that crashed or cannot start."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from webhook.model.pod.model import Json
from webhook.model.pod.status import container_statuses, phase
from webhook.model.pod.unvalidated import mapping

# The kubelet forgets a container's back-off after it has run this long.
_STABLE_AFTER = timedelta(minutes=10)
PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
NEVER_RAN = ("StartError", "ContainerCannotRun")
_START_FAILURES = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")


@dataclass(frozen=True)
class Failure:
    """A container that crashed or cannot start."""

    container: str
    waiting: Json
    ended: Json
    """How its latest failed run ended. Empty if it has not run."""
    restarted: bool
    """Whether that run's log is the previous one."""

    @property
    def has_run(self) -> bool:
        """If not, its message is the runtime's, and it has no log."""
        return bool(self.ended) and self.ended.get("reason") not in NEVER_RAN


def first_failure(pod: Json, now: datetime) -> Failure | None:
    for each in container_statuses(pod):
        waiting, ended = mapping(each, "state", "waiting"), mapping(each, "state", "terminated")
        last = mapping(each, "lastState", "terminated")
        if ended.get("exitCode") and phase(pod) != "Succeeded":
            return Failure(each["name"], {}, ended, restarted=False)
        if waiting.get("reason") in (*PULL_FAILURES, *_START_FAILURES):
            return Failure(each["name"], waiting, {}, restarted=False)
        # Between two crashes a container is running, and with no probe it is even ready.
        since = mapping(each, "state", "running").get("startedAt")
        shaky = since and last.get("exitCode") and now - datetime.fromisoformat(since) < _STABLE_AFTER
        if waiting.get("reason") == "CrashLoopBackOff" or (shaky and _may_crash_again(each)):
            return Failure(each["name"], waiting, last, restarted=True)
    return None


def _may_crash_again(status: Json) -> bool:
    """One restart and then ready is a recovery, as after a node's reboot."""
    return bool(status.get("restartCount", 0) > 1 or not status.get("ready"))
