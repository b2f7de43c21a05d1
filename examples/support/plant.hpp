#pragma once

#include "open62541_server.hpp"

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace examples {

/// A tank that fills and empties. It raises an alarm when its level or `Input` goes above the limit, and when it is
/// back.
class plant {
public:
    explicit plant(UA_Server* server) : server_{server} {
        UA_ObjectAttributes object = UA_ObjectAttributes_default;
        object.displayName.text = ua_text("Plant");
        object.eventNotifier = UA_EVENTNOTIFIER_SUBSCRIBE_TO_EVENT;
        require(UA_Server_addObjectNode(server, named_node("Plant"), standard_node(UA_NS0ID_OBJECTSFOLDER),
                                        standard_node(UA_NS0ID_ORGANIZES), {1, ua_text("Plant")},
                                        standard_node(UA_NS0ID_BASEOBJECTTYPE), object, nullptr, nullptr),
                "add the plant");
        add_variable("Level", UA_ACCESSLEVELMASK_READ);
        add_variable("Temperature", UA_ACCESSLEVELMASK_READ);
        add_variable("Input", UA_ACCESSLEVELMASK_READ | UA_ACCESSLEVELMASK_WRITE | UA_ACCESSLEVELMASK_STATUSWRITE |
                                  UA_ACCESSLEVELMASK_TIMESTAMPWRITE);
        step();

        const UA_NodeId input = named_node("Input");
        require(UA_Server_setNodeContext(server, input, this), "watch the input");
        require(watch_writes<on_input>(server, input), "watch the input");
        const auto on_timer = [](UA_Server*, void* self) { static_cast<plant*>(self)->step(); };
        require(UA_Server_addRepeatedCallback(server, on_timer, this, step_ms, nullptr), "start the plant");
    }

    plant(const plant&) = delete;
    plant& operator=(const plant&) = delete;

    static constexpr double limit = 90;

    /// For a value that has just crossed the limit.
    static std::string alarm_message(std::string_view name, double value) {
        return fmt::format("{} is {}: {:g}", name, value > limit ? "high" : "normal", value);
    }

private:
    static constexpr double step_ms = 100;

    static void on_input(void* self, const UA_DataValue& input) {
        auto& own = *static_cast<plant*>(self);
        if (UA_Variant_hasScalarType(&input.value, &UA_TYPES[UA_TYPES_DOUBLE]))
            own.watch("Input", *static_cast<const double*>(input.value.data), own.input_is_high_);
    }

    void add_variable(std::string_view name, UA_Byte access) const {
        double zero = 0;
        UA_VariableAttributes variable = UA_VariableAttributes_default;
        variable.displayName.text = ua_text(name);
        variable.dataType = UA_TYPES[UA_TYPES_DOUBLE].typeId;
        variable.valueRank = UA_VALUERANK_SCALAR;
        variable.accessLevel = access;
        UA_Variant_setScalar(&variable.value, &zero, &UA_TYPES[UA_TYPES_DOUBLE]);
        require(UA_Server_addVariableNode(server_, named_node(name), named_node("Plant"),
                                          standard_node(UA_NS0ID_HASCOMPONENT), {1, ua_text(name)},
                                          standard_node(UA_NS0ID_BASEDATAVARIABLETYPE), variable, nullptr, nullptr),
                "add a variable");
    }

    void write(std::string_view name, double number) const noexcept {
        UA_Variant value{};
        UA_Variant_setScalar(&value, &number, &UA_TYPES[UA_TYPES_DOUBLE]);
        UA_Server_writeValue(server_, named_node(name), value);
    }

    /// By the clock, so that the plant runs on while the server is down.
    void step() noexcept {
        const double seconds = static_cast<double>(UA_DateTime_now() - UA_DATETIME_UNIX_EPOCH) / UA_DATETIME_SEC;
        const double level = 50 + (45 * std::sin(seconds));
        write("Level", level);
        write("Temperature", 60 + (15 * std::sin(seconds / 7)));
        watch("Level", level, level_is_high_);
    }

    void watch(std::string_view name, double value, bool& is_high) const noexcept {
        if (std::exchange(is_high, value > limit) == (value > limit)) return;
        const std::string message = alarm_message(name, value);
        const UA_UInt16 severity = is_high ? 800 : 100;
        raise_event(server_, {named_node("Plant"), ua_text(name), severity, {ua_text("en"), ua_text(message)}});
    }

    UA_Server* server_;
    bool level_is_high_ = false;
    bool input_is_high_ = false;
};

} // namespace examples
