#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// What the workloads ask of duraq and of its peers. Calls take batches, so that the interface itself costs nothing.
namespace duraq::detail::bench {

struct sample {
    std::uint32_t queue = 0;
    std::uint32_t status = 0;
    double value = 0;
    std::int64_t source_time = 0;
    std::int64_t server_time = 0;
};

struct event {
    std::uint32_t queue = 0;
    const std::string* bytes = nullptr;
};

/// Gets the queue and the bytes of each removed event.
using event_visitor = std::function<void(std::uint32_t, std::string_view)>;

struct setup {
    std::string directory{};
    std::uint32_t queues = 0;
    bool holds_events = false;
    /// Nothing is read before the next opening.
    bool only_fills = false;
    /// This and the following are for duraq only.
    std::uint32_t capacity = 0xFFFF'FFFF;
    /// For simulated time, in which the workload calls sync() at each interval.
    bool without_timer = false;
    /// Each batch of samples is for one queue, and is pushed within a restore.
    bool restores = false;
    /// Each reading is stored as the open62541 adapter stores a Double.
    bool as_adapter = false;
    /// Each batch of samples is pushed inside one atomically().
    bool in_groups = false;
    /// The number of named readers of each queue. Every reader takes every value.
    std::uint32_t named_readers = 0;
};

/// Up to `each` of the oldest values of `count` queues, starting at `first`.
struct pop_request {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    std::uint32_t each = 0;
};

class contender {
public:
    contender() = default;
    contender(const contender&) = delete;
    contender& operator=(const contender&) = delete;
    virtual ~contender() = default;

    virtual void push(std::span<const sample> /*samples*/) { refuse(); }
    virtual void push(std::span<const event> /*events*/) { refuse(); }
    virtual void pop(pop_request /*request*/, std::vector<sample>& /*out*/) { refuse(); }
    virtual void pop(pop_request /*request*/, const event_visitor& /*each*/) { refuse(); }
    /// Returns once every push and pop so far would survive a power cut.
    virtual void sync() = 0;
    /// Finishes any work left in the background. The measured time includes this call.
    virtual void close() = 0;

    [[nodiscard]] virtual std::chrono::nanoseconds last_commit_time() const { return {}; }

private:
    [[noreturn]] static void refuse() { throw std::logic_error{"this contender has no such queues"}; }
};

enum class role : std::uint8_t {
    product,
    /// duraq on storage that dies with the process.
    volatile_product,
    database,
    /// A plain file, as the upper limit for writing. It holds no queues to read.
    limit,
    /// These two start a Redis server, and take part in one workload only.
    networked_product,
    networked_database,
};

struct entrant {
    std::string name;
    bench::role role = role::product;
    /// Whether it runs when no contender is named.
    bool by_default = false;
    /// Creates the queues, or opens those that the directory holds.
    std::function<std::unique_ptr<contender>(const setup&)> open;
};

} // namespace duraq::detail::bench
