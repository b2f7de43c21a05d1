// While readings come in, an unchanged client unsubscribes and leaves, and the server is killed. The client returns
// under another ApplicationUri, and a keep rule delivers every reading.

#include "support/command_line.hpp"
#include "support/demo_sensor.hpp"
#include "support/open62541_client.hpp"

#include <algorithm>
#include <chrono>
#include <concepts>
#include <fstream>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

using namespace examples;

/// Some collectors put their container's host name into their ApplicationUri.
constexpr const char* first_uri = "urn:container-1:collector";
constexpr const char* second_uri = "urn:container-2:collector";

/// Follows what the client prints, and throws at a reading that is wrong or that skips another.
class checker {
public:
    checker(const sensor& source, std::string path) : source_{&source}, path_{std::move(path)} {}

    std::size_t subscriptions = 0;
    std::size_t readings = 0;
    std::size_t readings_again = 0;
    std::size_t alarms = 0;
    std::vector<std::string> statuses;

    template <std::predicate Condition>
    void wait_for(const child_process& client, const Condition& condition) {
        constexpr std::chrono::minutes patience{2};
        for (auto deadline = std::chrono::steady_clock::now() + patience; !condition();) {
            const std::size_t before = readings + alarms;
            std::this_thread::sleep_for(std::chrono::milliseconds{10});
            read_new_lines();
            if (readings + alarms != before) deadline = std::chrono::steady_clock::now() + patience;
            if (client.has_ended() || std::chrono::steady_clock::now() > deadline)
                throw std::runtime_error{fmt::format("the client stopped at {} readings, {} alarms", readings, alarms)};
        }
    }

private:
    void read_new_lines() {
        std::ifstream output{path_};
        output.seekg(position_);
        // A line without its end is still being written.
        for (std::string line; std::getline(output, line).good(); position_ += std::ssize(line) + 1) {
            const std::string rest = line.substr(line.find(' ') + 1);
            if (line.starts_with("subscribed ")) ++subscriptions;
            if (line.starts_with("value ")) check_value(rest);
            if (line.starts_with("status ")) statuses.push_back(rest);
            if (line.starts_with("event ") && alarms < source_->alarms.size() && rest == source_->alarms[alarms])
                ++alarms;
        }
    }

    void check_value(const std::string& text) {
        const std::size_t space = text.find(' ');
        const UA_DateTime time = std::stoll(text.substr(text.rfind(' ')));
        const auto index = static_cast<std::size_t>((time - first_time) / UA_DATETIME_MSEC);
        // Input's own 0 at each start of the server has the time of day.
        if (index >= source_->readings.size()) return;
        if (index > readings) throw std::runtime_error{fmt::format("reading {} did not arrive", readings + 1)};
        if (text.substr(0, space) != fmt::to_string(source_->readings[index]))
            throw std::runtime_error{fmt::format("reading {} arrived as {}", index + 1, text)};
        ++(index == readings ? readings : readings_again);
    }

    const sensor* source_;
    std::string path_;
    std::streamoff position_ = 0;
};

void print_log(const std::string& path) {
    fmt::print("The server's log:\n");
    std::ifstream log{path};
    for (std::string line; std::getline(log, line);) {
        if (line.starts_with("duraq: ")) fmt::print("   {}\n", line);
    }
}

void print_outcome(std::span<const double> readings, const checker& received) {
    std::size_t repeats = 0;
    for (std::size_t index = 1; index < readings.size(); ++index)
        repeats += readings[index] == readings[index - 1] ? 1U : 0U;
    const auto [least, most] = std::ranges::minmax(readings);
    fmt::print("All {} readings ({} to {}) arrived, exact and in order, and so did their {} alarms.\n",
               received.readings, least, most, received.alarms);
    fmt::print("   {} equal the one before. They came because this client asks for each new timestamp.\n", repeats);
    fmt::print("   {} came twice, as the client left before it had acknowledged them.\n", received.readings_again);
    for (const std::string& status : received.statuses)
        fmt::print("   {} marks the time while the server was down.\n", status);
}

std::unique_ptr<child_server> start_server(const temporary_directory& scratch) {
    const std::vector<std::string> command{sibling_program("durable_server"),
                                           "--store",
                                           scratch / "store",
                                           "--port",
                                           "0",
                                           "--user",
                                           "historian:secret",
                                           "--keep-for",
                                           "historian",
                                           "--allow-insecure"};
    return std::make_unique<child_server>(command, scratch / "server.log");
}

std::unique_ptr<child_process> start_client(const temporary_directory& scratch, const std::string& url,
                                            const std::string& application_uri, checker& received) {
    const std::vector<std::string> command{sibling_program("stock_client"),
                                           url,
                                           "historian",
                                           "secret",
                                           "--every-write",
                                           "--unsubscribe",
                                           "--application-uri",
                                           application_uri};
    auto client = std::make_unique<child_process>(command, scratch / "client.out", scratch / "client.log");
    const std::size_t before = received.subscriptions;
    received.wait_for(*client, [&] { return received.subscriptions > before; });
    return client;
}

int tell_story(std::span<const double> readings) {
    const temporary_directory scratch;
    sensor source{readings};
    checker received{source, scratch / "client.out"};
    auto server = start_server(scratch);
    fmt::print("1. An open62541 server listens on {}, with --keep-for historian.\n", server->url());
    auto client = start_client(scratch, server->url(), first_uri, received);
    fmt::print("2. An ordinary client, {}, logs in as historian and subscribes with a queue of 1.\n", first_uri);
    source.write_quarter(*server, 1);
    received.wait_for(*client, [&] { return received.readings > 0; });

    fmt::print("3. The client deletes its items and its subscription, and leaves.\n");
    if (!client->stop()) throw std::runtime_error{"the client could not unsubscribe"};
    source.write_quarter(*server, 2);

    fmt::print("4. kill -9 {}, the server. It starts again.\n", server->pid());
    server.reset();
    server = start_server(scratch);
    source.is_high = false;
    source.write_quarter(*server, 3);

    fmt::print("5. The client returns as {}. It remembers nothing, and subscribes as before.\n", second_uri);
    client = start_client(scratch, server->url(), second_uri, received);
    source.write_quarter(*server, 4);
    fmt::print("   The server paces the backlog, so that a client with a small buffer can take it.\n");
    received.wait_for(*client, [&] {
        return received.readings == readings.size() && received.alarms == source.alarms.size() &&
               !received.statuses.empty();
    });
    print_log(scratch / "server.log");
    print_outcome(readings, received);
    return 0;
}

} // namespace

int main(int count, char** words) {
    return run_main("opcua_demo", [&] {
        command_line line{
            "opcua_demo",
            "While readings come in, an ordinary open62541 client unsubscribes, durable_server "
            "is killed, and the client returns under another ApplicationUri. Checks what the client prints."};
        const auto readings = chosen_readings(line, count, words);
        return readings ? tell_story(*readings) : 0;
    });
}
