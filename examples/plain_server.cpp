// The example server's plant, user and limits on open62541 alone, for the runs without duraq and as a PLC.
// It ignores its arguments, but for `--queue N` as the first two.

#include "support/plant.hpp"
#include "support/program.hpp"

#include <open62541/plugin/accesscontrol_default.h>
#include <open62541/server_config_default.h>

int main(int count, char** words) {
    using namespace examples;
    return run_main("plain_server", [&] {
        UA_ServerConfig config{};
        config.logging = warning_logger();
        require(UA_ServerConfig_setMinimal(&config, 0, nullptr), "configure");
        const UA_UsernamePasswordLogin login{ua_text("historian"), ua_text("secret")};
        require(UA_AccessControl_default(&config, true, nullptr, 1, &login), "add the user");
        config.allowNonePolicyPassword = true;
        config.publishingIntervalLimits.min = config.samplingIntervalLimits.min = 10;
        if (count > 2 && std::string_view{words[1]} == "--queue")
            config.queueSizeLimits.max = static_cast<UA_UInt32>(whole_number("--queue", words[2], 1, UINT32_MAX));
        const server_handle server = make_server(config, "127.0.0.1", 0);
        plant simulated{server.get()};
        serve(server.get());
        return 0;
    });
}
