// A stock server plays a PLC. The client and the gateway are killed while readings come in, and each reading must
// arrive or lie in a marked gap.

#include "../../examples/support/demo_sensor.hpp"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <fstream>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

using namespace examples;

/// Follows what the client prints, and throws at a reading that is wrong or that is missing without a mark.
class tally {
public:
    tally(std::span<const double> readings, std::string path) : readings_{readings}, path_{std::move(path)} {}

    std::size_t subscriptions = 0;
    /// How many readings lie before the next that is due.
    std::size_t reached = 0;
    std::size_t repeats = 0;
    /// The first and last number of each range of lost readings.
    std::vector<std::pair<std::size_t, std::size_t>> gaps;

    template <std::predicate Condition>
    void wait_for(const Condition& condition) {
        constexpr std::chrono::minutes patience{2};
        for (auto deadline = std::chrono::steady_clock::now() + patience; !condition();) {
            const std::size_t before = reached;
            std::this_thread::sleep_for(std::chrono::milliseconds{10});
            read_new_lines();
            if (reached != before) deadline = std::chrono::steady_clock::now() + patience;
            if (std::chrono::steady_clock::now() > deadline)
                throw std::runtime_error{fmt::format("the client stopped at reading {}", reached)};
        }
    }

private:
    void read_new_lines() {
        std::ifstream output{path_};
        output.seekg(position_);
        for (std::string line; std::getline(output, line).good(); position_ += std::ssize(line) + 1) {
            if (line.starts_with("subscribed ")) ++subscriptions;
            if (line.starts_with("gap ")) is_marked_ = true;
            if (line.starts_with("value ")) check(line);
        }
    }

    void check(const std::string& line) {
        const UA_DateTime time = std::stoll(line.substr(line.rfind(' ')));
        const auto index = static_cast<std::size_t>((time - first_time) / UA_DATETIME_MSEC);
        // Skip the first value of the node Input: it is no reading, and has the time of day.
        if (index >= readings_.size()) return;
        if (line != fmt::format("value {} at {}", readings_[index], time))
            throw std::runtime_error{fmt::format("reading {} arrived as '{}'", index + 1, line)};
        if (index < reached) {
            ++repeats;
            return;
        }
        if (index > reached && !is_marked_)
            throw std::runtime_error{fmt::format("reading {} is missing without a mark", reached + 1)};
        if (index > reached) gaps.emplace_back(reached + 1, index);
        reached = index + 1;
        is_marked_ = false;
    }

    std::span<const double> readings_;
    std::string path_;
    std::streamoff position_ = 0;
    bool is_marked_ = false;
};

class story {
public:
    explicit story(std::span<const double> readings)
        : source_{readings}, queue_{std::clamp<std::size_t>(readings.size() / 10, 4, 10'000)},
          plc_{{sibling_program("plain_server"), "--queue", std::to_string(queue_)}, scratch_ / "plc.log"},
          received_{readings, scratch_ / "client.out"} {}

    void tell() {
        const std::size_t part = source_.readings.size() / 5;
        fmt::print("1. A stock open62541 server plays the PLC. It can hold {} values for a client.\n", queue_);
        start_gateway();
        start_client();
        fmt::print("2. The gateway starts with --keep-for historian. An ordinary client logs in and subscribes.\n");
        produce(part);
        received_.wait_for([&] { return received_.reached == source_.written; });

        fmt::print("3. kill -9 {}, the client. The gateway goes on recording.\n", client_->pid());
        client_.reset();
        produce(part);

        fmt::print("4. kill -9 {}, the gateway, for a short time. The PLC holds what it misses.\n", gateway_->pid());
        interrupt(queue_ / 2);
        produce(part / 2);

        fmt::print("5. kill -9 {}, the gateway, for longer than the PLC can hold.\n", gateway_->pid());
        interrupt(2 * queue_);

        fmt::print("6. The client starts again. It remembers nothing, and subscribes as before.\n");
        start_client();
        produce(source_.readings.size());
        received_.wait_for([&] { return received_.reached == source_.readings.size(); });
        print_outcome();
    }

private:
    void start_gateway() {
        gateway_.emplace(std::vector<std::string>{sibling_program("duraq-gateway"), "--upstream", plc_.url(), "--store",
                                                  scratch_ / "store", "--port", "0", "--user", "historian:secret",
                                                  "--keep-for", "historian,speed=0", "--allow-insecure",
                                                  "--upstream-queue", std::to_string(queue_)},
                         scratch_ / "gateway.log");
    }

    void start_client() {
        client_.emplace(std::vector<std::string>{sibling_program("stock_client"), gateway_->url(), "historian",
                                                 "secret", "--every-write", "--show-gaps"},
                        scratch_ / "client.out", scratch_ / "client.log");
        const std::size_t before = received_.subscriptions;
        received_.wait_for([&] { return received_.subscriptions > before; });
    }

    /// Writes slowly enough for the PLC's queue, which the gateway empties every 100 ms.
    void produce(std::size_t count) {
        const client_handle writer = connect(plc_);
        const std::size_t first = source_.written;
        const std::size_t end = std::min(first + count, source_.readings.size());
        while (source_.written < end) {
            source_.write_batch(writer.get(), std::min(end - source_.written, std::max<std::size_t>(queue_ / 8, 1)));
            if (gateway_) std::this_thread::sleep_for(std::chrono::milliseconds{50});
        }
        if (end != first) fmt::print("   The PLC takes readings {} to {}.\n", first + 1, end);
    }

    void interrupt(std::size_t count) {
        gateway_.reset();
        produce(count);
        start_gateway();
        // The PLC's queue is full, so further readings would push out more.
        std::this_thread::sleep_for(std::chrono::milliseconds{500});
    }

    void print_outcome() const {
        std::size_t lost = 0;
        for (const auto& [first, last] : received_.gaps) lost += last - first + 1;
        const auto [least, most] = std::ranges::minmax(source_.readings);
        fmt::print("Of {} readings ({} to {}), {} arrived, exact and in order.\n", received_.reached, least, most,
                   received_.reached - lost);
        for (const auto& [first, last] : received_.gaps)
            fmt::print("   The PLC dropped readings {} to {}. Reading {} carries the gap mark.\n", first, last,
                       last + 1);
        fmt::print("   {} came twice. None is missing without a mark.\n", received_.repeats);
    }

    temporary_directory scratch_;
    sensor source_;
    std::size_t queue_;
    child_server plc_;
    std::optional<child_server> gateway_;
    std::optional<child_process> client_;
    tally received_;
};

} // namespace

int main(int count, char** words) {
    return run_main("gateway_demo", [&] {
        command_line line{"gateway_demo", "A stock server plays a PLC behind duraq-gateway. Kills the client and the "
                                          "gateway, and shows what arrived and what was marked."};
        if (const auto readings = chosen_readings(line, count, words)) story{*readings}.tell();
        return 0;
    });
}
