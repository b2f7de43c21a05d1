// Queues a stack's own DataValue class, through traits.

#include "../support/temporary_directory.hpp"

#include <duraq/duraq.hpp>

#include <doctest/doctest.h>

#include <cstdint>
#include <string>
#include <utility>

namespace opc_stack {

struct DataValue {
    std::string encodedVariant;
    std::uint32_t statusCode = 0;
    std::int64_t sourceTimestamp = 0;
    std::int64_t serverTimestamp = 0;

    bool operator==(const DataValue&) const = default;
};

} // namespace opc_stack

template <>
struct duraq::data_value_traits<opc_stack::DataValue> {
    // The library never looks inside, so the stack's own encoding will do.
    using payload_type = std::string;

    static data_value<payload_type> to_data_value(const opc_stack::DataValue& value) {
        return {value.encodedVariant, value.statusCode, value.sourceTimestamp, value.serverTimestamp};
    }

    static opc_stack::DataValue from_data_value(data_value<payload_type>&& stored) {
        return {std::move(stored.value), stored.status, stored.source_time, stored.server_time};
    }
};

TEST_SUITE_BEGIN("policy_examples");

TEST_CASE("a queue takes and returns the stack's class, with the overflow bits in its status") {
    using opc_stack::DataValue;
    const examples::temporary_directory directory;
    {
        duraq::store store{directory.path()};
        auto queue = store.data_queue<DataValue>(7, {.capacity = 2});
        queue.push({"first", 0, 10, 11});
        queue.push({"second", 0, 20, 21});
        queue.push({"third", 0, 30, 31});
    }
    duraq::store store{directory.path()};
    auto queue = store.data_queue<DataValue>(7);
    CHECK(queue.pop() == DataValue{"second", duraq::status::overflow, 20, 21});
    CHECK(queue.pop() == DataValue{"third", 0, 30, 31});
}

TEST_SUITE_END();
