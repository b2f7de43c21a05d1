#pragma once

#include <concepts>

namespace duraq {

/// What a staging policy can do to its queue.
class staging_control {
public:
    /// From now on, changes happen in memory only. A second hold would drop them, so release the first one before.
    virtual void hold_writes() = 0;
    /// Writes the net change since hold_writes() as one change, and resumes writing. Without a hold it does nothing.
    virtual void release_writes() noexcept = 0;

protected:
    staging_control() = default;
    staging_control(const staging_control&) = default;
    staging_control& operator=(const staging_control&) = default;
    ~staging_control() = default;
};

/// What a queue does between begin_restore() and its end. Each queue handle has its own policy object.
///
/// | Expression      | Meaning |
/// |-----------------|---------|
/// | s.begin(queue)  | A restore starts. If it throws, so does begin_restore(), and no restore has begun. |
/// | s.commit(queue) | It succeeded. If this throws, that is logged and the held writes are released. |
/// | s.abort(queue)  | It failed. Afterwards the queue drops the writes still held. |
///
/// Each begin() is followed by one commit() or abort(). The handle and its policy object may move in between, so keep
/// no pointer to `queue`. Treat every restore alike, share no state between objects, and let a failure of hold_writes()
/// pass. conformance::check_staging() tests these.
template <class S>
concept staging_policy =
    std::default_initializable<S> && std::movable<S> && requires(S& staging, staging_control& queue) {
        staging.begin(queue);
        staging.commit(queue);
        staging.abort(queue);
    };

} // namespace duraq
