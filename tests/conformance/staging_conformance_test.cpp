#include "expect_broken.hpp"

#include <duraq/conformance.hpp>
#include <duraq/duraq.hpp>

#include <doctest/doctest.h>

#include <cstdint>
#include <stdexcept>
#include <utility>

namespace {

enum class staging_fault : std::uint8_t {
    none,
    throws_at_abort,
    holds_again_at_commit,
    holds_only_once,
    shares_its_flag,
    remembers_the_queue,
    forgets_when_moved,
    swallows_a_refusal,
    counts_a_refusal_as_begun,
};

/// As duraq::staged, but with state to get wrong.
class faulty_staging {
public:
    using enum staging_fault;
    static inline staging_fault fault = none;

    faulty_staging() = default;
    faulty_staging(faulty_staging&& other) noexcept { *this = std::move(other); }
    ~faulty_staging() = default;

    faulty_staging& operator=(faulty_staging&& other) noexcept {
        if (fault != forgets_when_moved) begun_ = other.begun_;
        queue_ = other.queue_;
        return *this;
    }

    void begin(duraq::staging_control& queue) {
        if (begun() || (fault == holds_only_once && queue_ != nullptr)) return;
        begun() = fault == counts_a_refusal_as_begun;
        queue_ = &queue;
        try {
            queue.hold_writes();
        } catch (...) {
            if (fault != swallows_a_refusal) throw;
        }
        begun() = true;
    }

    void commit(duraq::staging_control& queue) {
        if (!std::exchange(begun(), false)) return;
        if (fault == holds_again_at_commit) queue.hold_writes();
        (fault == remembers_the_queue ? *queue_ : queue).release_writes();
    }

    void abort(duraq::staging_control& /*queue*/) {
        begun() = false;
        if (fault == throws_at_abort) throw std::runtime_error{"cannot abort"};
    }

private:
    bool& begun() { return fault == shares_its_flag ? any_begun_ : begun_; }

    static inline bool any_begun_ = false;
    bool begun_ = false;
    duraq::staging_control* queue_ = nullptr;
};

duraq::conformance::result check_with(staging_fault fault) {
    faulty_staging::fault = fault;
    return duraq::conformance::check_staging<faulty_staging>();
}

} // namespace

TEST_SUITE_BEGIN("staging_conformance");

TEST_CASE("the shipped staging policies conform") {
    CHECK(duraq::conformance::check_staging<duraq::staged>());
    CHECK(duraq::conformance::check_staging<duraq::write_through>());
}

TEST_CASE("each fault of a staging policy is reported under its rule") {
    using enum staging_fault;
    using testing::expect_broken;
    CHECK(check_with(none));
    expect_broken(check_with(throws_at_abort), "nothing throws");
    expect_broken(check_with(holds_again_at_commit), "not held again");
    expect_broken(check_with(holds_only_once), "treated alike");
    expect_broken(check_with(shares_its_flag), "share no state");
    expect_broken(check_with(remembers_the_queue), "the queue that it is given");
    expect_broken(check_with(forgets_when_moved), "moved object");
    expect_broken(check_with(swallows_a_refusal), "passes through begin()");
    expect_broken(check_with(counts_a_refusal_as_begun), "begins nothing");
}

TEST_SUITE_END();
