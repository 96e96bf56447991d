"""Ends the agent or the probe when only a new container can bring the driver back.

The runtime mounts the driver's library and devices as a container starts. After an upgrade the container
keeps the old library, which refuses the new kernel module, and loading it again changes nothing.
"""

import pynvml

from webhook.agent.node.nvml import NoDriverError
from webhook.model.errors import UserError

# By then the failure is confirmed, and on the Node.
_READINGS = 3
# Longer than the 10 minutes after which the kubelet forgets a restart, so a lasting fault is no crash loop,
# and than the 15 that the alert GpuWardenAgentBlind waits.
_PATIENCE_SECONDS = 20 * 60
# "Unknown Error" is what a container gets once `systemctl daemon-reload` has taken its devices away.
_CUT_OFF = (pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH, pynvml.NVML_ERROR_UNKNOWN)


class RestartNeededError(UserError):
    pass


class RestartRule:
    def __init__(self) -> None:
        self._has_worked = False
        self._failing_since: float | None = None
        self._readings_cut_off = 0

    def check(self, failure: NoDriverError | None, now: float) -> None:
        """Call it after each reading, with the monotonic clock."""
        if failure is None:
            self._has_worked, self._failing_since, self._readings_cut_off = True, None, 0
            return
        if failure.code is None:  # a call that hangs would hold up the exit too
            return
        if self._failing_since is None:
            self._failing_since = now
        self._readings_cut_off = self._readings_cut_off + 1 if failure.code in _CUT_OFF else 0
        was_cut_off = self._has_worked and self._readings_cut_off >= _READINGS
        if was_cut_off or now - self._failing_since >= _PATIENCE_SECONDS:
            raise RestartNeededError(
                "exiting, so that the kubelet starts a container with the node's present driver. "
                f"If that one fails too: {failure}"
            )
