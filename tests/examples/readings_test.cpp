#include "../../examples/support/readings.hpp"

#include <doctest/doctest.h>

using doctest::Contains;
using examples::parse_readings;

TEST_SUITE_BEGIN("readings");

TEST_CASE("line endings, a byte-order mark, blank lines and a heading are accepted") {
    for (const char* text : {"1.5\n-2", "1.5\r\n-2\r\n", "1.5\r-2\r", "\uFEFF1.5\n-2\n", "\n +1.5\t\n\n-2e0\n\n",
                             "\uFEFFTemperatur °C\n\n1.5\n-2", "\"value\"\n1.5\n-2", "inflow\n1.5\n-2"}) {
        CAPTURE(text);
        CHECK(parse_readings(text, "file") == std::vector{1.5, -2.0});
    }
}

TEST_CASE("anything else gets its line number and cause") {
    CHECK_THROWS_WITH(parse_readings("value\r\n\r\n1\r\nn/a", "file"), "file, line 4: 'n/a' is not a number");
    CHECK_THROWS_WITH(parse_readings("1,5\n2", "file"), Contains{"line 1: '1,5' has a comma"});
    CHECK_THROWS_WITH(parse_readings("1.5 C\n2", "file"), Contains{"line 1: '1.5 C' has more"});
    for (const char* text : {"\u22121.5\n2", "\uFF11\n2", "N/A\n2", "#DIV/0!\n2", "about 1.5\n2"}) {
        CHECK_THROWS_WITH(parse_readings(text, "file"), Contains{"line 1"});
    }
    CHECK_THROWS_WITH(parse_readings("NaN\n2", "file"), Contains{"line 1: 'NaN' is not a finite"});
    CHECK_THROWS_WITH(parse_readings("1\n1e999", "file"), Contains{"line 2: '1e999' is out of"});
    CHECK_THROWS_WITH(parse_readings("1\n\x1b[2J", "file"), Contains{R"('\x1b[2J')"});
    CHECK_THROWS_WITH(parse_readings("\xFF\xFE", "file"), Contains{"UTF-16"});
    CHECK_THROWS_WITH(parse_readings("value\n", "file"), Contains{"no readings"});
    CHECK_THROWS_WITH(examples::load_readings("/"), Contains{"cannot read /"});
}

TEST_SUITE_END();
