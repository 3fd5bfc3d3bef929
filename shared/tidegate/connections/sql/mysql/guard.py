"""A process that ends a killed client's session on the server.

MySQL notices that a client is gone only when it has something to send, so a statement would run on. This
script reads its orders from a pipe that closes when its parent dies; a parent that ends well kills it first.
The session is found by a named lock that it holds, since a restarted server gives out old ids again.
"""

import json
import sys


def main() -> None:
    options, lock = json.loads(sys.stdin.read())

    import pymysql

    with pymysql.connect(**options) as server, server.cursor() as cursor:
        cursor.execute("SELECT IS_USED_LOCK(%s)", [lock])
        for (session,) in cursor.fetchall():
            if session is not None:
                cursor.execute("KILL %s", [session])


if __name__ == "__main__":
    main()
