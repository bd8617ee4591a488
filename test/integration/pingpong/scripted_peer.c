/* SPDX-License-Identifier: BSD-3-Clause */
/* Listens on loopback and prints its port. Sends its stdin to one caller, whom it then ignores. */
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#define LIFETIME_SECONDS 120

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    char bytes[4096];
    size_t count = fread(bytes, 1, sizeof bytes, stdin);
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    alarm(LIFETIME_SECONDS);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, length) != 0 ||
        listen(listener, 1) != 0 || getsockname(listener, (struct sockaddr *)&address, &length) ||
        printf("%d\n", ntohs(address.sin_port)) < 0 || fflush(stdout) != 0)
        return 1;
    int caller = accept(listener, NULL, NULL);
    if (caller < 0 || write(caller, bytes, count) != (ssize_t)count)
        return 1;
    while (read(caller, bytes, sizeof bytes) > 0)
        continue;
    return 0;
}
