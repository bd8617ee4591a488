/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * C++17 owners for a pool, a registration and a stream. Each can be moved but not copied, and get()
 * gives the pointer for the C calls. A failure throws std::system_error, with the errno and the
 * sentence of pinpool_last_error(). The name "pinpool" is taken by the C struct.
 */
#ifndef PINPOOL_HPP
#define PINPOOL_HPP

#include <pinpool.h>

#include <cerrno>
#include <cstddef>
#include <memory>
#include <system_error>

namespace pinpoolxx
{

/* For the result of any C call. */
inline void check(int result)
{
    if (result != 0)
        throw std::system_error(-result, std::generic_category(), pinpool_last_error());
}

/* One reference to a registration, or none. Let it end before its pool. */
class registration
{
  public:
    registration() noexcept = default;
    /* Takes over a reference. */
    explicit registration(pinpool_reg_t *reg) noexcept : reg_(reg)
    {
    }

    explicit operator bool() const noexcept
    {
        return reg_ != nullptr;
    }

    pinpool_reg_t *get() const noexcept
    {
        return reg_.get();
    }

    /* Hands the reference to the caller, as for an io_uring's user_data. */
    [[nodiscard]] pinpool_reg_t *release() noexcept
    {
        return reg_.release();
    }

    void reset() noexcept
    {
        reg_.reset();
    }

  private:
    struct releaser {
        void operator()(pinpool_reg_t *reg) const noexcept
        {
            pinpool_deregister(reg);
        }
    };

    std::unique_ptr<pinpool_reg_t, releaser> reg_;
};

/* An open stream, or none. Let it end before its pool, and after the transfers of its pieces. */
class stream
{
  public:
    stream() noexcept = default;
    /* Takes over an open stream. */
    explicit stream(pinpool_stream_t *open_stream) noexcept : stream_(open_stream)
    {
    }

    explicit operator bool() const noexcept
    {
        return stream_ != nullptr;
    }

    pinpool_stream_t *get() const noexcept
    {
        return stream_.get();
    }

    /* Null at the end, and while a piece must be done first. So call it again after each done():
       the message is complete once it gives null and no piece is out. */
    [[nodiscard]] const pinpool_piece *next(std::size_t most = 0)
    {
        const pinpool_piece *piece = nullptr;
        int result = pinpool_stream_next(get(), most, &piece);

        if (result != -ENODATA && result != -EAGAIN)
            check(result);
        return piece;
    }

    void done(const pinpool_piece *piece, std::size_t moved)
    {
        check(pinpool_stream_done(get(), piece, moved));
    }

    void reset() noexcept
    {
        stream_.reset();
    }

  private:
    struct closer {
        void operator()(pinpool_stream_t *open_stream) const noexcept
        {
            pinpool_stream_close(open_stream);
        }
    };

    std::unique_ptr<pinpool_stream_t, closer> stream_;
};

/* An open pool, or none. */
class pool
{
  public:
    pool() noexcept = default;
    /* Takes over an open pool. */
    explicit pool(pinpool_t *open_pool) noexcept : pool_(open_pool)
    {
    }

    /* With any of the calls that open: open_with(pinpool_verbs_open, pd, nullptr). */
    template <class Open, class... Arguments>
    [[nodiscard]] static pool open_with(Open call, Arguments... arguments)
    {
        pinpool_t *opened = nullptr;

        check(call(arguments..., &opened));
        return pool(opened);
    }

    /* On the best pin component. params is null, or "name=value" strings ending in a null. */
    [[nodiscard]] static pool open(const char *const *params = nullptr)
    {
        return open_with(pinpool_open, nullptr, params);
    }

    explicit operator bool() const noexcept
    {
        return pool_ != nullptr;
    }

    pinpool_t *get() const noexcept
    {
        return pool_.get();
    }

    /* With any of the calls that register: pin_with(pinpool_verbs_register, data, size, access). */
    template <class Register, class... Arguments>
    [[nodiscard]] registration pin_with(Register call, Arguments... arguments) const
    {
        pinpool_reg_t *reg = nullptr;

        check(call(get(), arguments..., &reg));
        return registration(reg);
    }

    /* pinpool_register(). */
    [[nodiscard]] registration pin(const void *addr, std::size_t length, unsigned flags) const
    {
        return pin_with(pinpool_register, addr, length, flags);
    }

    /* The same, but empty if there is no room for it, so that the caller can copy instead. */
    [[nodiscard]] registration try_pin(const void *addr, std::size_t length, unsigned flags) const
    {
        pinpool_reg_t *reg = nullptr;
        int result = pinpool_register(get(), addr, length, flags, &reg);

        if (result != -EAGAIN && result != -E2BIG)
            check(result);
        return registration(reg);
    }

    /* pinpool_stream_open(). */
    [[nodiscard]] stream open_stream(const iovec *iov, std::size_t count, unsigned flags) const
    {
        pinpool_stream_t *opened = nullptr;

        check(pinpool_stream_open(get(), iov, count, flags, &opened));
        return stream(opened);
    }

    /* Closes now, and throws what the destructor would keep quiet about. After EBUSY or EEXIST the
       pool is still open. */
    void close()
    {
        int result = pinpool_close(get());

        if (result != -EBUSY && result != -EEXIST)
            static_cast<void>(pool_.release());
        check(result);
    }

  private:
    /* With registrations still held, the pool is left open rather than pulled from under them. */
    struct closer {
        void operator()(pinpool_t *open_pool) const noexcept
        {
            if (pinpool_close(open_pool) == -EEXIST) /* an io_uring of another thread */
                pinpool_close_force(open_pool);
        }
    };

    std::unique_ptr<pinpool_t, closer> pool_;
};

} // namespace pinpoolxx

#endif
