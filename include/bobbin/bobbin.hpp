/* Scoped guards over <bobbin/bobbin.h>, for C++17. Each ends what it began when it leaves scope,
 * by an exception too. None throws or allocates, and BOBBIN_DISABLE compiles them away. */
#ifndef BOBBIN_BOBBIN_HPP
#define BOBBIN_BOBBIN_HPP

#include <bobbin/bobbin.h>

#include <initializer_list>

namespace bobbin
{
/* Files built with and without BOBBIN_DISABLE may meet in one program, so their guards differ. */
#ifdef BOBBIN_DISABLE
inline namespace disabled_
#else
inline namespace enabled_
#endif
{

/* A guard stays in the scope that made it. */
struct pinned_ {
    pinned_() = default;
    pinned_(const pinned_ &) = delete;
    pinned_ &operator=(const pinned_ &) = delete;
};

/* Records until the end of the scope. If the start fails, error() is its negative errno, and the
 * guard stops nothing. Call stop() to learn whether the trace was finished. */
class scoped_recording : pinned_
{
  public:
    [[nodiscard]] explicit scoped_recording(const bobbin_config *config = nullptr) noexcept
        : error_(bobbin_start(config)), running_(error_ == 0)
    {
    }
    ~scoped_recording()
    {
        stop();
    }
    int stop() noexcept
    {
        if (running_)
            error_ = bobbin_stop();
        running_ = false;
        return error_;
    }
    [[nodiscard]] int error() const noexcept
    {
        return error_;
    }

  private:
    int error_;
    bool running_;
};

/* A poll of the task. It ends as BOBBIN_DONE, unless end() comes first with another outcome: call
 * that before another thread can run the task. */
class scoped_poll : pinned_
{
  public:
    [[nodiscard]] explicit scoped_poll(uint64_t task,
                                       uint64_t queue_depth = BOBBIN_DEPTH_UNKNOWN) noexcept
    {
        bobbin_poll_start(task, queue_depth);
    }
    ~scoped_poll()
    {
        end(BOBBIN_DONE);
    }
    void end(bobbin_outcome outcome) noexcept
    {
        if (open_)
            bobbin_poll_end(outcome);
        open_ = false;
    }

  private:
    bool open_ = true;
};

/* This thread is parked. */
class scoped_park : pinned_
{
  public:
    [[nodiscard]] explicit scoped_park(bobbin_park_reason reason,
                                       uint64_t queue_depth = BOBBIN_DEPTH_UNKNOWN) noexcept
    {
        bobbin_park(reason, queue_depth);
    }
    ~scoped_park()
    {
        bobbin_unpark();
    }
};

/* A span. In a fiber or a coroutine it belongs to the task, and may last across suspensions.
 * close() ends it early, with more arguments. */
class scoped_span : pinned_
{
  public:
    [[nodiscard]] explicit scoped_span(bobbin_str name,
                                       std::initializer_list<bobbin_arg> args = {}) noexcept
        : scoped_span(0, name, args)
    {
    }
    [[nodiscard]] scoped_span(bobbin_str category, bobbin_str name,
                              std::initializer_list<bobbin_arg> args = {}) noexcept
        : span_(bobbin_recording() ? bobbin_span_open(category, name, args.begin(), args.size())
                                   : 0)
    {
    }
    ~scoped_span()
    {
        close();
    }
    void close(std::initializer_list<bobbin_arg> args = {}) noexcept
    {
        if (span_)
            bobbin_span_close(span_, args.begin(), args.size());
        span_ = 0;
    }

  private:
    bobbin_span span_;
};

/* An async span. Keep it in the request that it measures, which any thread may destroy. */
class scoped_async : pinned_
{
  public:
    [[nodiscard]] scoped_async(bobbin_str category, bobbin_str name, uint64_t id,
                               std::initializer_list<bobbin_arg> args = {}) noexcept
        : category_(category), name_(name), id_(id)
    {
        bobbin_async_begin(category, name, id, args.begin(), args.size());
    }
    ~scoped_async()
    {
        bobbin_async_end(category_, name_, id_, nullptr, 0);
    }

  private:
    bobbin_str category_, name_;
    uint64_t id_;
};

} // namespace enabled_
} // namespace bobbin

#endif
