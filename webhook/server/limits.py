"""What one replica takes on. Together these keep it under 256 MiB."""

KIB = 1024
MIB = 1024 * KIB

# The API server accepts objects of 3 MiB, and an UPDATE carries two.
BODY_BYTES = 8 * MIB
# A small value costs far more memory parsed than written, so size alone does not bound it.
BODY_TOKENS = 500_000
# orjson's own limit, which cannot be set.
NESTING = 1024
BODY_SECONDS = 10
# A review with a larger body, or with more work, takes its turn in a thread so that it holds up no others.
LARGE_BODY_BYTES = 64 * KIB
WORK_ON_THE_LOOP = 5000

# The caller's timeout, where it names none; and the last part of any, in which a review waits no longer.
CALL_SECONDS = 10
ANSWER_SECONDS = 2

# Of the large bodies in progress, in all and for one namespace. Past these, a large body is refused.
BUSY_BYTES = 20 * MIB
NAMESPACE_BUSY_BYTES = 10 * MIB
# Of all requests in progress, with their buffers. Past it, the connection that holds most is closed.
HELD_BYTES = 28 * MIB
# Of the buffers that large requests leave behind. Past it, such a connection closes after its answer.
KEPT_BYTES = 8 * MIB

CONNECTIONS = 1024
METRICS_CONNECTIONS = 64
HANDSHAKE_SECONDS = 10
CLOSE_SECONDS = 5
# Above the API server's 90 s, so that it closes first and never sends into a closing connection.
IDLE_SECONDS = 120
HEADERS = 64

# How long reviews in flight may take at shutdown.
FINISH_SECONDS = 10


class Refusal(Exception):  # noqa: N818
    """A request that gets an HTTP error instead of a verdict. The webhook's failurePolicy then decides."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        """One of metrics.REFUSALS."""
