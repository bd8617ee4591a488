"""Threads come and go, and allocate and check buffers of many sizes."""
import ctypes
import mmap
import threading

import numpy

finished = []


def work(seed):
    for turn in range(60):
        size = 4096 << (seed + turn) % 11
        data = bytes([turn]) * size
        with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) as copy:
            copy.write(data)
            assert copy[size - 1] == turn
        assert len([str(i) for i in range(1000)]) == 1000
    assert (numpy.ones((300, 300)) @ numpy.ones((300, 300)))[0, 0] == 300
    assert ctypes.CFUNCTYPE(ctypes.c_int)(lambda: seed)() == seed  # generates code
    finished.append(seed)


for _ in range(4):
    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
print("finished:", len(finished), flush=True)
