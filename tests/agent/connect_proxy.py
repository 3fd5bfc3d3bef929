"""An HTTP proxy that knows only CONNECT: `connect_proxy.py PORT [USER:PASSWORD]`. It prints each request."""

import asyncio
import base64
import sys
from contextlib import closing, suppress


async def copy(reader, writer):
    with closing(writer), suppress(OSError):
        while chunk := await reader.read(1 << 16):
            writer.write(chunk)
            await writer.drain()


async def serve(reader, writer):
    request, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    target = request.split()[1]
    if (
        sys.argv[2:]
        and headers.get("proxy-authorization") != f"Basic {base64.b64encode(sys.argv[2].encode()).decode()}"
    ):
        print("refused", target, flush=True)
        writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        writer.close()
        return
    their_reader, their_writer = await asyncio.open_connection(*target.rsplit(":", 1))
    print("connected", target, flush=True)
    writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
    await asyncio.gather(copy(reader, their_writer), copy(their_reader, writer))


async def main():
    server = await asyncio.start_server(serve, "0.0.0.0", int(sys.argv[1]))
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
