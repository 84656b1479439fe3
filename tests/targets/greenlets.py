"""Its first step loads greenlet, and each step runs a coroutine."""

import sys

print("ready", flush=True)
for _ in sys.stdin:
    import greenlet

    greenlet.greenlet(int).switch()
    print("ready", flush=True)
