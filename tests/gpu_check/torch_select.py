"""Prints the seconds that torch.masked_select takes at each density of benchmark.cc."""

import statistics
import time

import torch

SIZE = 2**28


def seconds(x, mask):
    start = time.perf_counter()
    torch.masked_select(x, mask)
    torch.cuda.synchronize()
    return time.perf_counter() - start


if __name__ == "__main__":
    x = torch.rand(SIZE, device="cuda")
    for percent in (1, 50, 99):
        mask = x < percent / 100
        print(statistics.median([seconds(x, mask) for _ in range(23)][2:]))
