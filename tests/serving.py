"""A real server on a free port of this machine, for the tests of the server and of the page."""

import contextlib
import threading

import bellwork as bw
from bellwork.web import drawings, server


@contextlib.contextmanager
def serving(source="fire"):
    running = server.server_for(drawings.opened(source, bw.load(source)))
    with server.listen(0) as listener:
        thread = threading.Thread(target=running.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield server.address_of(listener)
        finally:
            running.should_exit = True
            thread.join(20)
