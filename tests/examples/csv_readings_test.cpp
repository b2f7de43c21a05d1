#include "../../benchmarks/harness/csv_readings.hpp"

#include <doctest/doctest.h>

namespace {

std::vector<double> flow_in(std::string_view text, std::optional<char> decimal_mark = {}) {
    return bench::parse_csv_readings(text, "file", "Flow", decimal_mark);
}

} // namespace

TEST_SUITE_BEGIN("csv_readings");

TEST_CASE("a column is read from each usual form of an export") {
    for (const char* text : {
             "Time,Flow,Quality\n10:00,1.5,Good\n10:01,-2,Good",
             "\uFEFFFlow,Time\r\n1.5,10:00\r\n-2,10:01\r\n",
             "Time,Flow\r10:00,1.5\r10:01,-2\r",
             "Time;Flow;Note, if any\n10:00;1,5;a,b\n10:01;-2;\n",
             "Time;Flow\n10:00;1.5\n10:01;-2e0\n",
             "Time\tFlow\n\t1.5\n10:01\t-2\n",
             "Time | Flow\n10:00 | +1.5\n10:01 | -2\n",
             "\"Note\",\"Flow\"\n\"a \"\"b\"\",\r\n\r\n9\",\"1,5\"\n\"\",\" -2 \"\n",
             "sep=;\nPlant 1, line 2\n\nTime;Flow\n10:00;1,5\n;\n10:01;\n\n10:02;-2\n",
             "Flow\nTime,Flow\n10:00,1.5\n10:01,-2\n",
             "Flow\n1,5\n-2\n",
             "TIME,FLOW\n1,1.5\n2,-2\n",
             "FLOW,Flow\n1,1.5\n2,-2\n",
             "Tag,Flow\nTotal,1.5\nTotal,-2\n",
             "Tag,Flow\nTotal,1.5\nPump,-2\n",
             "Time,Aggregate,Flow\n10:00,Average,1.5\n10:01,Average,-2\n",
         }) {
        CAPTURE(text);
        CHECK(flow_in(text) == std::vector{1.5, -2.0});
    }
}

TEST_CASE("a mark that may separate thousands is not guessed") {
    CHECK(flow_in("Time;Flow\n1;35,570\n2;35,492") == std::vector{35.57, 35.492});
    CHECK(flow_in("Time,Flow\n1,35.570\n2,987") == std::vector{35.57, 987.0});
    for (const char* text : {"Time,Flow\n1,\"1,234\"\n2,987", "Time;Flow\n1;1,234\n2;987", "Flow\n1,234\n987"}) {
        CAPTURE(text);
        CHECK_THROWS_WITH(flow_in(text), doctest::Contains{"line 2: '1,234' may have decimals or thousands"});
        CHECK(flow_in(text, ',') == std::vector{1.234, 987.0});
        CHECK_THROWS_WITH(flow_in(text, '.'), doctest::Contains{"decimal mark is '.'"});
    }
    CHECK_THROWS_WITH(flow_in("Time;Flow\n1;1.234"), doctest::Contains{"add --decimal point"});
}

TEST_CASE("totals and statistics are not taken for readings") {
    for (const char* text : {
             "Time,Flow\n1,2\n2,3\nTotal,5\n",
             "Time,Flow\n1,2\n2,3\nTotal,5\nAverage,2.5\n",
             "Tag,Flow\nA,2\nB,3\nTotal,5\n\nAverage,2.5\nNote,\n",
             "Tag,Flow\nA,2\nB,3\nMIN:,2\nMax.,3\n",
             "Tag,Unit,Flow\nA,l,2\nB,l,3\n,Grand Total,5\n",
             "Flow,Note\n2,\n3,\n5,Sum\n",
             "Zeit;Flow\n10:00;2\n10:01;3\nSumme;5\nMittelwert;2,5\n",
             "Day,Flow\n1 May,2\n1 May,3\n1 May Total,5\n2 May,4\n",
         }) {
        CAPTURE(text);
        CHECK_THROWS_WITH(flow_in(text), doctest::Contains{"line 4: the row looks like a summary"});
    }
}

TEST_CASE("a fault in an export gets its line and its cause") {
    const auto refused = [](const char* text, const char* cause) {
        CHECK_THROWS_WITH(flow_in(text), doctest::Contains{cause});
    };
    refused("Time;Level\n1;2", "no heading 'Flow' in its first 100 lines; line 1 has 'Time', 'Level'");
    refused("", "no heading 'Flow'");
    refused("Flow,Flow\n1,2", "line 1: several columns");
    refused("Time,Flow\n1,\n", "no readings under 'Flow'");
    refused("Time,Flow,Note\n1,1,5,", "line 2: the row has 4 cells, and the heading has 3");
    refused("Time,Flow\r\n\"a\r\nb\",1\r\n\r\n2,Bad", "line 5: 'Bad' is not a number");
    refused("Time,Flow\n1,\x1b[2J", R"('\x1b[2J')");
    refused("Time,Flow\n1,NaN", "not a finite");
    refused("Time;Flow\n1;1.234,5", "without grouping");
    refused("Time;Flow\n1;1,5\n2;2.5", "line 3: '2.5' has a '.'");
    refused("Time,Flow\n1,2\n\"3,4\n5,6\n", "line 3: a quote");
    refused("Time,Flow\n1,2\n3\"x,4\n", "line 3: a quote");
    refused("\xFF\xFE", "UTF-16");
}

TEST_SUITE_END();
