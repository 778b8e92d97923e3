"""Runs a program on a real terminal, types at it, and prints what the screen shows after each step.

The argument is JSON: the command, its folder, its variables, the terminal's width, and the steps. A step is the
keys to type and a pattern to wait for in the output that follows.
"""

import fcntl
import json
import os
import pty
import re
import select
import struct
import sys
import termios
import time

import pyte

LINES = 120
TIMEOUT_SECONDS = 60

command, folder, variables, width, steps = json.loads(sys.argv[1])
child, terminal = pty.fork()
if child == 0:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", LINES, width, 0, 0))
    os.chdir(folder)
    os.execve(command[0], command, {"TERM": "xterm"} | variables)

screen = pyte.Screen(width, LINES)
stream = pyte.ByteStream(screen)
shown = []
try:
    for keys, awaited in steps:
        os.write(terminal, keys.encode())
        raw, deadline = b"", time.monotonic() + TIMEOUT_SECONDS
        while not re.search(awaited, raw.decode(errors="replace"), re.DOTALL):
            if not select.select([terminal], [], [], max(0, deadline - time.monotonic()))[0]:
                raise TimeoutError(f"waited for {awaited!r} after {keys!r}, and got {raw!r}")
            raw += os.read(terminal, 1 << 16)
        stream.feed(raw)
        shown.append(["\n".join(line.rstrip() for line in screen.display).rstrip(), raw.decode(errors="replace")])
finally:
    os.kill(child, 9)
    os.waitpid(child, 0)
print(json.dumps(shown))
