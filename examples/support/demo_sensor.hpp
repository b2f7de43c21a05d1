#pragma once

#include "command_line.hpp"
#include "open62541_client.hpp"
#include "plant.hpp"
#include "readings.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

// The readings of the demos.
namespace examples {

/// What a keep rule holds of one node by default.
inline constexpr std::size_t max_readings = 1'000'000;
/// Readings are stamped a millisecond apart from here, so that a source timestamp tells which one it is.
inline constexpr UA_DateTime first_time = UA_DATETIME_UNIX_EPOCH;

inline std::vector<double> wave() {
    std::vector<double> readings(10'000);
    for (double step = 0; double& reading : readings) reading = std::round(500 + (450 * std::sin(step++ / 300))) / 10;
    return readings;
}

/// Writes the readings to Input, and knows which alarms that raises.
struct sensor {
    std::span<const double> readings;
    std::size_t written = 0;
    std::vector<std::string> alarms{};
    bool is_high = false;

    /// Returns once the server has confirmed each of them.
    void write_quarter(const child_server& server, std::size_t quarter) {
        const client_handle client = connect(server);
        const std::size_t first = written;
        const std::size_t end = ((readings.size() * quarter) + 3) / 4;
        while (written < end) write_batch(client.get(), std::min<std::size_t>(end - written, 1000));
        fmt::print("   {} readings are written to Input.\n", written - first);
    }

    void write_batch(UA_Client* client, std::size_t count) {
        const std::span<const double> rest = readings.subspan(written, count);
        std::vector<double> numbers{rest.begin(), rest.end()};
        std::vector<UA_WriteValue> writes;
        for (double& number : numbers) {
            UA_DataValue sample{};
            UA_Variant_setScalar(&sample.value, &number, &UA_TYPES[UA_TYPES_DOUBLE]);
            sample.sourceTimestamp = first_time + (static_cast<UA_DateTime>(written++) * UA_DATETIME_MSEC);
            sample.hasValue = sample.hasSourceTimestamp = true;
            writes.push_back({named_node("Input"), UA_ATTRIBUTEID_VALUE, {}, sample});
            if (std::exchange(is_high, number > plant::limit) != (number > plant::limit))
                alarms.push_back(plant::alarm_message("Input", number));
        }
        UA_WriteResponse response = UA_Client_Service_write(client, {{}, writes.size(), writes.data()});
        UA_StatusCode outcome = response.responseHeader.serviceResult;
        for (const UA_StatusCode result : std::span{response.results, response.resultsSize}) {
            if (result != UA_STATUSCODE_GOOD) outcome = result;
        }
        UA_WriteResponse_clear(&response);
        require(outcome, "write the readings");
    }
};

/// Those that --values names, or a wave. Nothing after --help.
inline std::optional<std::vector<double>> chosen_readings(command_line& line, int count, char** words) {
    std::string file;
    line.add_option("--values", file, "a file of up to 1,000,000 recorded readings, one a line, instead of a wave");
    if (!line.read(count, words)) return std::nullopt;
    std::vector<double> readings = line.count("--values") != 0 ? load_readings(file) : wave();
    if (readings.size() > max_readings)
        throw usage_error{fmt::format("the file has {} readings, and the limit is {}", readings.size(), max_readings)};
    return readings;
}

} // namespace examples
