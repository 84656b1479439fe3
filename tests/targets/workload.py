"""Each step runs a fixed mix of work in the interpreter, and tells a digest of the results."""

import decimal
import hashlib
import json
import re
import sys
import threading
import zlib


def squares(limit):
    for number in range(limit):
        try:
            yield number**2 // (number % 7)
        except ZeroDivisionError as error:
            yield len(str(error))


def work(results):
    table = {f"key-{number:x}": [number, number / 3] for number in squares(150)}
    text = json.dumps(table, sort_keys=True)
    results.append(sorted(json.loads(text).items(), key=lambda item: -item[1][0]))
    results.append(re.findall(r"key-([a-f]\w+)", text))
    results.append(zlib.decompress(zlib.compress(text.encode())))
    results.append(eval(compile("sum(x * 3 for x in range(50)) ** 40", "<text>", "eval")))
    results.append(decimal.Decimal(2).sqrt())


print("ready", flush=True)
for _ in sys.stdin:
    all_results = []
    work(all_results)
    thread = threading.Thread(target=work, args=(all_results,))
    thread.start()
    thread.join()
    print(f"digest=sha-{hashlib.sha256(repr(all_results).encode()).hexdigest()}")
    print("ready", flush=True)
