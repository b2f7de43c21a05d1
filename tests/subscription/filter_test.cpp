// Triggers and deadbands.

#include <duraq/subscription/filter.hpp>

#include <doctest/doctest.h>

#include <string>

namespace status = duraq::status;

TEST_SUITE_BEGIN("filter");

TEST_CASE("the data-change filter") {
    using duraq::data_change_trigger;
    using duraq::deadband_type;
    const auto passes = []<class T>(const duraq::data_change_filter& filter, const T& last, const T& next) {
        return duraq::passes_filter<T>(filter, {last}, {next});
    };
    const duraq::data_value<double> base{1, 0, 10};
    const auto reported = [&](data_change_trigger trigger) {
        std::string text;
        for (const auto& next : {base, duraq::data_value<double>{1, 0, 11}, {2, 0, 10}, {1, status::bad_timeout, 10}}) {
            text += duraq::passes_filter({trigger}, base, next) ? 'y' : 'n';
        }
        return text;
    };
    CHECK(reported(data_change_trigger::status) == "nnny");
    CHECK(reported(data_change_trigger::status_value) == "nnyy");
    CHECK(reported(data_change_trigger::status_value_timestamp) == "nyyy");
    CHECK(reported(data_change_trigger::every_sample) == "yyyy");

    const duraq::data_change_filter five{.deadband = deadband_type::absolute, .deadband_value = 5};
    CHECK_FALSE(passes(five, 0.0, 5.0));
    CHECK(passes(five, 0.0, -5.1));
    CHECK(duraq::passes_filter(five, base, {1, status::bad_timeout}));
    CHECK(passes(five, 0.0, double{NAN}));
    CHECK(passes(five, double{NAN}, 0.0));
    CHECK_FALSE(passes({}, double{NAN}, double{NAN}));
    CHECK_FALSE(passes(five, double{INFINITY}, double{INFINITY}));
    CHECK(passes(five, INT64_MAX, INT64_MAX - 6));
    CHECK(passes(five, INT64_MAX, INT64_MIN));
    CHECK_FALSE(passes(five, std::vector{-2, 2}, std::vector{3, -3}));
    CHECK(passes(five, std::vector{1, 2}, std::vector{1, 8}));
    CHECK(passes(five, std::vector{1, 2}, std::vector{1}));

    const duraq::data_change_filter tenth{data_change_trigger::status_value, deadband_type::percent, 10, -50, 150};
    CHECK_FALSE(passes(tenth, 0.0, 20.0));
    CHECK(passes(tenth, 0.0, 20.5));
    CHECK(duraq::check_filter<double>(tenth) == status::good);
    CHECK(duraq::check_filter<std::string>(five) == status::bad_deadband_filter_invalid);
    for (const double band : {-1.0, 101.0, double{NAN}}) {
        CHECK(duraq::check_filter<double>({{}, deadband_type::percent, band, 0, 1}) ==
              status::bad_deadband_filter_invalid);
    }
    CHECK(duraq::check_filter<double>({{}, deadband_type::percent, 1}) == status::bad_deadband_filter_invalid);
}

TEST_SUITE_END();
