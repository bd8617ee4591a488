/* SPDX-License-Identifier: BSD-3-Clause */
/* The owners of <pinpool.hpp> release and close exactly once, on a device that counts. */
#include <pinpool.hpp>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#define REQUIRE(condition) ((condition) ? void() : fail(#condition, __LINE__))

static_assert(!std::is_copy_constructible_v<pinpoolxx::pool>);
static_assert(!std::is_copy_constructible_v<pinpoolxx::registration>);
static_assert(!std::is_copy_constructible_v<pinpoolxx::stream>);
static_assert(std::is_nothrow_move_assignable_v<pinpoolxx::pool>);
static_assert(std::is_nothrow_move_assignable_v<pinpoolxx::registration>);
static_assert(std::is_same_v<decltype(pinpool_register), decltype(pinpool_find)>);

static const size_t longest = 1 << 20;
static const char message[] = "sent";
static int pins;
static int closes;

[[noreturn]] static void fail(const char *condition, int line)
{
    std::printf("line %d: %s is false\n", line, condition);
    std::exit(EXIT_FAILURE);
}

/* Nothing is cached, so a pin lasts as long as its reference. */
static pinpoolxx::pool open_pool()
{
    const char *const params[] = {"mpi_leave_pinned=false", "mpool=rdma", nullptr};
    pinpool_device device{};

    device.struct_size = sizeof device;
    device.name = "counting";
    device.max_length = longest;
    device.register_mem = [](void *, void *, size_t, unsigned, void *) { return pins++, 0; };
    device.deregister_mem = [](void *, void *, size_t, void *) { return pins--, 0; };
    device.close = [](void *) { closes++; };
    closes = 0;
    return pinpoolxx::pool::open_with(pinpool_open, &device, params);
}

template <class Call> static bool throws(std::errc code, const char *part, Call call)
{
    try {
        call();
    } catch (const std::system_error &error) {
        return error.code() == code && std::strstr(error.what(), part);
    }
    return false;
}

static void a_registration_is_released_by_its_last_owner()
{
    const auto pool = open_pool();
    auto first = pool.pin(message, sizeof message, 0);
    auto second = pool.pin(message, sizeof message, 0);

    REQUIRE(pins == 2);
    first = std::move(second);
    REQUIRE(pins == 1 && first);
    {
        const pinpoolxx::registration adopter(first.release());
        REQUIRE(pins == 1 && !first && pinpool_reg_length(adopter.get()));
    }
    REQUIRE(pins == 0);
}

static void a_pool_is_closed_by_its_last_owner()
{
    auto pool = open_pool();
    {
        const pinpoolxx::pool heir = std::move(pool);
        REQUIRE(heir && closes == 0);
    }
    REQUIRE(closes == 1);
}

static void a_pool_stays_open_while_a_registration_is_held()
{
    auto pool = open_pool();
    auto reg = pool.pin(message, sizeof message, 0);

    REQUIRE(throws(std::errc::device_or_resource_busy, "still held", [&] { pool.close(); }));
    REQUIRE(pool && pins == 1);
    pinpool_t *left_open = pool.get();
    pool = {};
    REQUIRE(closes == 0 && pins == 1);
    reg.reset();
    pool = pinpoolxx::pool(left_open);
    pool.close();
    REQUIRE(!pool && closes == 1 && pins == 0);
}

static void failures_carry_the_errno_and_the_sentence()
{
    const char *const params[] = {"mpool=nonesuch", nullptr};
    const std::vector<char> large(2 * longest);
    const auto pool = open_pool();

    REQUIRE(throws(std::errc::invalid_argument, "nonesuch",
                   [&] { return pinpoolxx::pool::open(params); }));
    REQUIRE(throws(std::errc::argument_list_too_long, "at most 1 MiB",
                   [&] { return pool.pin(large.data(), large.size(), 0); }));
    REQUIRE(!pool.try_pin(large.data(), large.size(), 0));
    REQUIRE(throws(std::errc::invalid_argument, "0 bytes",
                   [&] { return pool.try_pin(message, 0, 0); }));
}

static void a_stream_gives_each_byte_and_is_closed_by_its_last_owner()
{
    std::vector<char> large(8 * longest);
    const iovec whole{large.data(), large.size()};
    auto pool = open_pool();
    auto stream = pool.open_stream(&whole, 1, PINPOOL_LOCAL_WRITE);

    while (const pinpool_piece *piece = stream.next(1000)) {
        std::memset(piece->addr, 'x', piece->length);
        REQUIRE(throws(std::errc::invalid_argument, "cannot have moved",
                       [&] { stream.done(piece, 1001); }));
        stream.done(piece, piece->length);
    }
    REQUIRE(large == std::vector<char>(large.size(), 'x'));
    {
        const auto owner = std::move(stream);
        REQUIRE(throws(std::errc::device_or_resource_busy, "a stream", [&] { pool.close(); }));
    }
    pool.close();
    REQUIRE(pins == 0);
}

int main()
{
    try {
        a_registration_is_released_by_its_last_owner();
        a_pool_is_closed_by_its_last_owner();
        a_pool_stays_open_while_a_registration_is_held();
        failures_carry_the_errno_and_the_sentence();
        a_stream_gives_each_byte_and_is_closed_by_its_last_owner();
    } catch (const std::exception &error) {
        fail(error.what(), __LINE__);
    }
    return EXIT_SUCCESS;
}
