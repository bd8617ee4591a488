/* SPDX-License-Identifier: BSD-3-Clause */
/* A module that is nothing but memory for dlclose to take away. */
char storage[1 << 20];
