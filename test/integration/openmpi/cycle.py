"""Goes round 32 buffers of 256 KiB, five times."""

import mmap
import sys

from mpi4py import MPI

SIZE = 256 * 1024
world = MPI.COMM_WORLD
buffers = [memoryview(mmap.mmap(-1, SIZE + 8192, flags=mmap.MAP_PRIVATE))[:SIZE] for _ in range(32)]
wrong = 0

for message, buffer in enumerate(buffers * 5):
    contents = bytes([message]) * SIZE
    if world.rank == 0:
        buffer[:] = contents
        world.Send(buffer, 1)
    else:
        world.Recv(buffer, 0)
        wrong += buffer.tobytes() != contents
sys.stdout.write(f"finished rank={world.rank} wrong={wrong}\n")
