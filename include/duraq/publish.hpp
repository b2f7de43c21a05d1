#pragma once

// For a stack without subscription logic: everything in subscriptions.hpp, and the publish engine.

#include <duraq/publish/publish_engine.hpp>
#include <duraq/subscriptions.hpp>
