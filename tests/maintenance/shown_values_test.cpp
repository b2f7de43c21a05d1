// How the command shows stored values.

#include "../../tools/duraq/text_formats.hpp"
#include "support/plant_store.hpp"

using namespace testing;

namespace {

std::string shown(std::string_view type, std::string_view hex, bool json = true) {
    std::vector<std::byte> bytes;
    for (; !hex.empty(); hex.remove_prefix(hex.front() == ' ' ? 1 : 2)) {
        if (hex.front() != ' ')
            bytes.push_back(static_cast<std::byte>(std::stoi(std::string{hex.substr(0, 2)}, nullptr, 16)));
    }
    return tool::value_text(bytes, type, json);
}

} // namespace

TEST_SUITE_BEGIN("shown_values");

TEST_CASE("values in the OPC UA encoding are shown readably, or else in hexadecimal") {
    const auto value = [](std::string_view hex) { return shown(tool::opcua_value_type, hex); };
    CHECK(value("01 01 01") == "true");
    CHECK(value("01 04 feff") == "-2");
    CHECK(value("01 09 ffffffffffffffff") == "18446744073709551615");
    CHECK(value("01 0a cdcccc3d") == "0.1");
    CHECK(value("31 0b 0000000000803540 0100 0200") == "21.5");
    CHECK(value("01 0c 02000000 681b") == R"("h\u001b")");
    CHECK(value("01 0d 00803ed5deb19d01") == R"("1970-01-01T00:00:00.0000000Z")");
    CHECK(value("00") == "null");
    CHECK(value("01 83 02000000 0708") == "[7,8]");
    CHECK(value("01 c3 04000000 01020304 02000000 02000000 02000000") == "[[1,2],[3,4]]");
    CHECK(value("01 11 05 0200 04000000 00ff1020") == R"("ns=2;b=AP8QIA==")");
    std::string nested = "01";
    for (int depth = 0; depth < 100; ++depth) nested += "18";
    CHECK(value(nested + "00") == "\"0x" + nested + "00\"");
    CHECK(value("01 16 000000") == R"({"type":"i=0","body":null})");
    CHECK(value("01 0c ffffff7f 68") == R"("0x010cffffff7f68")");
    CHECK(value("01 80 ffffff7f") == R"("0x0180ffffff7f")");
    CHECK(value("01 0b 00") == R"("0x010b00")");
    CHECK(shown(tool::opcua_value_type, "01 0c 02000000 3d31", false) == R"("'=1")");
    const std::string_view alarm = "00000000 04000000 11 0100f907 15 03 02000000 656e 03000000 686f74 05 f401 00";
    CHECK(shown(tool::opcua_event_type, alarm) == R"(["i=2041","hot",500,null])");
    CHECK(shown(tool::opcua_event_type, alarm, false) == R"("[""i=2041"",""hot"",500,null]")");
    CHECK(shown(tool::opcua_event_type, "00000000 ffffff7f 00") == R"("0x00000000ffffff7f00")");
}

TEST_CASE("a dump shows what an optional or a variant of the shipped serializers holds") {
    using texts = std::vector<std::optional<std::string>>;
    using reading = std::variant<std::monostate, bool, std::optional<float>, texts, std::vector<std::int16_t>, errc>;
    const scratch place;
    {
        duraq::store store{place / "store"};
        auto queue = store.data_queue<reading>("mixed");
        for (const reading& value : std::vector<reading>{{},
                                                         true,
                                                         std::optional{1.5F},
                                                         std::optional<float>{},
                                                         texts{"a", {}},
                                                         std::vector<std::int16_t>{-1, 2},
                                                         errc{}})
            queue.push({value});
    }
    const duraq::store_reader reader{place / "store"};
    duraq::queue_info queue = reader.queues().at(0).info;
    const auto shown = [&] {
        std::string text;
        reader.read_queue(0, queue.id, [&](const duraq::stored_value& stored) {
            text += tool::value_text(stored.value, tool::decoded_type(queue), true) + ' ';
        });
        return text;
    };
    CHECK(shown().starts_with(R"(null true 1.5 null ["a",null] [-1,2] "0x0500)"));
    queue.serializer = "boost";
    CHECK(shown().starts_with(R"("0x00" "0x0101" )"));
}

TEST_CASE("a client's text becomes neither a formula nor a terminal escape") {
    CHECK(tool::csv_string("=1+1") == R"("'=1+1")");
    CHECK(tool::csv_string(" @SUM(\"a\")") == R"x("' @SUM(""a"")")x");
    CHECK(tool::csv_string("\t-2\r\n\x1b[2J\xc2\x9b\\") == R"("\x09-2\x0d\x0a\x1b[2J\xc2\x9b\\")");
    CHECK(tool::csv_string("a;=1;b;\"+2") == R"("a;'=1;b;'""+2")");
    CHECK(tool::json_string("\\x41") == R"("\\x41")");
    CHECK(tool::json_string("\"é\\\n\x1b\xff") == R"("\"é\\\u000a\u001b\u00ff")");
    CHECK(tool::json_string(std::string{'\xe2', '\x80', '\xae', '\xc2', '\x9b'}) == R"("\u202e\u009b")");
    CHECK(tool::dump_line({-2.5, 0x480, 0, 1, true}, "", false) ==
          ",1601-01-01T00:00:00.0000001Z,0x00000480,true,-2.5");
    CHECK(tool::dump_line({double{NAN}}, "", true) ==
          R"({"source_time":null,"server_time":null,"status":"0x00000000","after_gap":false,"value":"nan"})");
}

TEST_SUITE_END();
