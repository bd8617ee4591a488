/* SPDX-License-Identifier: BSD-3-Clause */
/* A stand-in for a libcuda.so.1 that lacks calls which the component needs. */
unsigned cuDriverGetVersion(int *version);

unsigned cuDriverGetVersion(int *version)
{
    *version = 10020;
    return 0;
}
