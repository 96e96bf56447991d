"""The yardstick: aiohttp on uvloop, adding one field to each Pod. Arguments: port, certificate, key."""

import base64
import ssl
import sys

import orjson
import uvloop
from aiohttp import web

PATCH = base64.b64encode(b'[{"op":"add","path":"/spec/runtimeClassName","value":"nvidia"}]').decode()


async def add_field(request):
    review = orjson.loads(await request.read())
    uid = review.pop("request")["uid"]
    review["response"] = {"uid": uid, "allowed": True, "patchType": "JSONPatch", "patch": PATCH}
    return web.Response(body=orjson.dumps(review), content_type="application/json")


if __name__ == "__main__":
    port, certificate, key = sys.argv[1:]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    app = web.Application()
    app.router.add_post("/", add_field)
    loop = uvloop.new_event_loop()
    web.run_app(app, host="127.0.0.1", port=int(port), ssl_context=context, access_log=None, loop=loop)
