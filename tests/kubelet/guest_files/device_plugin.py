"""Hands out /dev/nvidia0 and /dev/nvidia1 through the kubelet's device plugin API (v1beta1).

Every protobuf field that it needs is length-delimited, so it encodes them itself.
"""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

SOCKETS = "unix:///var/lib/kubelet/device-plugins"
DEVICES = {f"GPU-00000000-0000-0000-0000-{index:012}": f"/dev/nvidia{index}" for index in (0, 1)}
# For the test of precedence: each name lists the sources that set it.
CONTESTED = ["IMAGE_PLUGIN", "IMAGE_PLUGIN_ENVFROM", "IMAGE_PLUGIN_ENVFROM_ENV"]


def field(number, *parts):
    body = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    length, size = bytearray(), len(body)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + body


def values(message):
    """The bodies of a message's fields. Those that the kubelet sends here are under 128 bytes."""
    while message:
        end = 2 + message[1]
        yield message[2:end]
        message = message[end:]


def list_and_watch(_request, _context):
    yield b"".join(field(1, field(1, name), field(2, "Healthy")) for name in DEVICES)
    threading.Event().wait()


def allocate(request, _context):
    response = b""
    for container in values(request):
        names = [name.decode() for name in values(container)]
        env = {"NVIDIA_VISIBLE_DEVICES": ",".join(names), **dict.fromkeys(CONTESTED, "plugin")}
        response += field(
            1,
            *(field(1, field(1, name), field(2, value)) for name, value in env.items()),
            *(field(3, field(1, DEVICES[name]), field(2, DEVICES[name]), field(3, "rw")) for name in names),
        )
    return response


def main():
    kubelet = grpc.insecure_channel(
        f"{SOCKETS}/kubelet.sock",
        [("grpc.default_authority", "localhost"), ("grpc.max_reconnect_backoff_ms", 1000)],
    )
    grpc.channel_ready_future(kubelet).result()  # only now: a starting kubelet clears the folder
    handlers = {
        "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
        "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
    }
    server = grpc.server(
        ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", handlers)]
    )
    server.add_insecure_port(f"{SOCKETS}/simulated.sock")
    server.start()
    register = kubelet.unary_unary("/v1beta1.Registration/Register")
    register(field(1, "v1beta1") + field(2, "simulated.sock") + field(3, "nvidia.com/gpu"))
    server.wait_for_termination()


if __name__ == "__main__":
    main()
