"""Exchanges buffers that Python maps and unmaps, and some from MPI_Alloc_mem."""

import mmap
import random
import sys

from mpi4py import MPI

SIZE = 256 * 1024
world = MPI.COMM_WORLD
peer = 1 - world.rank
verified = 0


def contents(rank):
    return random.Random(2 * verified + rank).randbytes(SIZE)


def exchange(buffer):
    global verified
    for _ in range(3):
        for sender in (0, 1):
            if sender == world.rank:
                buffer[:] = contents(sender)
                world.Send(buffer, peer)
            else:
                world.Recv(buffer, peer)
                if bytes(buffer) != contents(sender):
                    sys.exit(f"message {verified} is wrong")
        verified += 1


for _ in range(6):
    with mmap.mmap(-1, SIZE, flags=mmap.MAP_PRIVATE) as mapping:
        exchange(mapping)
for _ in range(2):
    block = MPI.Alloc_mem(SIZE)
    exchange(block)
    MPI.Free_mem(block)
sys.stdout.write(f"verified messages={verified}\n")
