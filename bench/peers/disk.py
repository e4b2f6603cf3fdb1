"""What the disk gives: O_DIRECT reads from several threads, into memory that is then left alone."""
import json
import mmap
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

request = json.loads(sys.argv[1])
block_bytes = request["blockMiB"] << 20
descriptor = os.open(request["path"], os.O_RDONLY | os.O_DIRECT)
positions = iter(range(0, request["bytes"], block_bytes))


def new_block():
    """In huge pages, so that the disk gets few large requests."""
    block = mmap.mmap(-1, block_bytes, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    if os.path.exists("/sys/kernel/mm/transparent_hugepage"):
        block.madvise(mmap.MADV_HUGEPAGE)
    block.write(bytes(block_bytes))
    return block


def read_all(block):
    return sum(os.preadv(descriptor, [block], position) for position in positions)


blocks = [new_block() for _ in range(request["threads"])]
with ThreadPoolExecutor(len(blocks)) as threads:
    start = time.perf_counter()
    total = sum(threads.map(read_all, blocks))
    seconds = time.perf_counter() - start
if total < request["bytes"]:
    raise SystemExit(f"read only {total} bytes")
print(json.dumps({"seconds": seconds}))
