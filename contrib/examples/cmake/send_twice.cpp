/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A C++ program that CMake builds: it registers a const message twice, and pins it once.
 *
 *     cmake -S . -B build && cmake --build build && build/send_twice
 */
#include <pinpool.hpp>

#include <cstdio>
#include <cstdlib>
#include <vector>

static void send(const pinpoolxx::pool &pool, const std::vector<char> &message)
{
    const auto reg = pool.try_pin(message.data(), message.size(), 0);

    /* A real program would send here, with pinpool_verbs_mr(reg.get()) or the like. */
    std::printf("%zu bytes %s\n", message.size(), reg ? "are registered" : "must be copied");
} /* The reference ends, and the pages stay pinned for the next time. */

int main()
{
    try {
        const std::vector<char> message(16384, 'x');
        const auto pool = pinpoolxx::pool::open();
        pinpool_stats stats{};

        send(pool, message);
        send(pool, message);
        stats.struct_size = sizeof stats;
        pinpoolxx::check(pinpool_get_stats(pool.get(), &stats));
        std::printf("misses: %ju, hits: %ju\n", uintmax_t{stats.misses}, uintmax_t{stats.hits});
    } catch (const std::exception &error) {
        std::fprintf(stderr, "send_twice: %s\n", error.what());
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
