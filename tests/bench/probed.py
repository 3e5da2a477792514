"""`toolmend`, which on SIGUSR1 prints what it holds."""

import asyncio
import gc
import signal
import sys

from toolmend.cli import main


def report(*ignored):
    gc.collect()
    exchanges = sum(type(each).__name__ == "Exchange" for each in gc.get_objects())
    print(f"holds {len(asyncio.all_tasks())} {exchanges}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, report)
    main()
