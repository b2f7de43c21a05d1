#pragma once

// For a stack with its own subscription logic: the queues, the configuration, the store and the restore.

#include <duraq/duraq.hpp>
#include <duraq/subscription/format.hpp>
#include <duraq/subscription/keep.hpp>
#include <duraq/subscription/restore.hpp>
#include <duraq/subscription/subscription_store.hpp>
