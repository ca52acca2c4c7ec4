"""Prints the seconds that torch.masked_select takes at each density of whole_steps.cc.

The argument is the bits of the size. The exit code is 3 if no PyTorch here can use the GPU.
"""

import importlib.util
import statistics
import sys
import time


def main(size):
    if importlib.util.find_spec("torch") is None:
        return 3
    import torch

    if not torch.cuda.is_available():
        return 3

    def seconds(x, mask):
        start = time.perf_counter()
        torch.masked_select(x, mask)
        torch.cuda.synchronize()
        return time.perf_counter() - start

    x = torch.rand(size, device="cuda")
    for percent in (1, 50, 99):
        mask = x < percent / 100
        print("seconds", statistics.median([seconds(x, mask) for _ in range(23)][2:]))
    return 0


if __name__ == "__main__":
    sys.exit(main(2 ** int(sys.argv[1])))
