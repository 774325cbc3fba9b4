"""Stands in for an ELM327 adapter, on a pseudo-terminal."""

import os
import select
import threading
import tty


class Elm327:
    """It answers `010D` with each of `replies` in turn, and then repeats the last."""

    def __init__(self, link, replies):
        self.replies = list(replies)
        self.requests = []
        self._echo, self._line_end = True, "\r\n"
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        link.unlink(missing_ok=True)
        link.symlink_to(os.ttyname(self._theirs))
        self._link = link
        self._plugged_in = True
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def _serve(self):
        heard = b""
        while self._plugged_in:
            if select.select([self._ours], [], [], 0.05)[0]:
                *requests, heard = (heard + os.read(self._ours, 99)).split(b"\r")
                for request in requests:
                    self._answer(request.decode())

    def _answer(self, request):
        self.requests.append(request)
        echo = f"{request}\r" * self._echo
        if request == "ATZ":
            self._echo, self._line_end, reply = True, "\r\n", "\rELM327 v1.5"
        elif request in ("ATE0", "ATL0", "ATH0", "ATSP0"):
            self._echo &= request != "ATE0"
            self._line_end, reply = "\r" if request == "ATL0" else self._line_end, "OK"
        elif request == "010D":
            reply = self.replies.pop(0) if self.replies[1:] else self.replies[0]
        else:
            reply = "?"
        if reply is not None:
            os.write(self._ours, f"{echo}{reply}\r\r>".replace("\r", self._line_end).encode())

    def close(self):
        if self._plugged_in:
            self._plugged_in = False
            self._thread.join()
            self._link.unlink()
            os.close(self._ours)
            os.close(self._theirs)
