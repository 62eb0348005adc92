"""Fails unless two files of JSON lines hold the same values. jq would round 64-bit numbers.

Usage: compare.py FILE FILE
"""

import itertools
import json
import sys

with open(sys.argv[1], "rb") as first, open(sys.argv[2], "rb") as second:
    count = 0
    for count, (ours, theirs) in enumerate(itertools.zip_longest(first, second), 1):
        if ours is None or theirs is None or json.loads(ours) != json.loads(theirs):
            sys.exit(f"event {count} differs:\n{ours!r:.2000}\n{theirs!r:.2000}")
    if not count:
        sys.exit("there are no events")
