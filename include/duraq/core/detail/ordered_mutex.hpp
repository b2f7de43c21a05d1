#pragma once

#include <duraq/core/detail/assert.hpp>

#include <atomic>

#define DURAQ_GUARDED_BY(mutex) DURAQ_LOCKING(guarded_by(mutex))
#define DURAQ_POINTEE_GUARDED_BY(mutex) DURAQ_LOCKING(pt_guarded_by(mutex))
#define DURAQ_UNCHECKED_LOCKING DURAQ_LOCKING(no_thread_safety_analysis)

namespace duraq::detail {

/// Knows which thread holds a mutex, for assertions.
class lock_holder {
public:
    /// `inner` is the next mutex in the lock order: a thread that holds `inner` must not lock this mutex.
    explicit lock_holder(const lock_holder* inner = nullptr) noexcept : inner_{inner} {}

protected:
    [[nodiscard]] bool respects_lock_order() const noexcept {
        return holder_.load(std::memory_order_relaxed) != this_thread() &&
               (inner_ == nullptr || inner_->respects_lock_order());
    }

    [[nodiscard]] bool is_held_by_this_thread() const noexcept {
        const void* holder = holder_.load(std::memory_order_relaxed);
        return holder == this_thread() || holder == this;
    }

    // Code without assertions may be linked with code that has them, so the former stores `this` for "some thread".
    void note_locked() noexcept { holder_.store(DURAQ_ASSERTIONS ? this_thread() : this, std::memory_order_relaxed); }
    void note_unlocked() noexcept { holder_.store(nullptr, std::memory_order_relaxed); }

private:
    static const void* this_thread() noexcept {
        thread_local const char identity = 0;
        return &identity;
    }

    std::atomic<const void*> holder_ = nullptr;
    const lock_holder* inner_;
};

/// A mutex that asserts the lock order, and that Clang's thread-safety analysis knows.
template <class Mutex>
class DURAQ_LOCKING(capability("mutex")) ordered_mutex : public lock_holder {
public:
    using lock_holder::lock_holder;

    DURAQ_ALWAYS_INLINE void lock() noexcept DURAQ_LOCKING(acquire_capability()) DURAQ_UNCHECKED_LOCKING {
        DURAQ_ASSERT(respects_lock_order());
        mutex_.lock();
        note_locked();
    }

    /// Also returns false if the calling thread already holds the mutex.
    [[nodiscard]] DURAQ_ALWAYS_INLINE bool try_lock() noexcept DURAQ_LOCKING(
        try_acquire_capability(true)) DURAQ_UNCHECKED_LOCKING {
        if (!mutex_.try_lock()) return false;
        note_locked();
        return true;
    }

    DURAQ_ALWAYS_INLINE void unlock() noexcept DURAQ_LOCKING(release_capability()) DURAQ_UNCHECKED_LOCKING {
        note_unlocked();
        mutex_.unlock();
    }

    void assert_held() const noexcept DURAQ_LOCKING(assert_capability()) { DURAQ_ASSERT(is_held_by_this_thread()); }

private:
    Mutex mutex_;
};

template <class Mutex>
class DURAQ_LOCKING(scoped_lockable) mutex_guard {
public:
    explicit mutex_guard(ordered_mutex<Mutex>& mutex) noexcept DURAQ_LOCKING(acquire_capability(mutex)) : mutex_{&mutex} {
        mutex.lock();
    }
    mutex_guard(const mutex_guard&) = delete;
    ~mutex_guard() DURAQ_LOCKING(release_capability()) { mutex_->unlock(); }

private:
    ordered_mutex<Mutex>* mutex_;
};

} // namespace duraq::detail
