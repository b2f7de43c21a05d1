#pragma once

// For a stack with its own subscription logic: the queues, the configuration, the store, the restore and recordings.

#include <duraq/duraq.hpp>
#include <duraq/subscription/format.hpp>
#include <duraq/subscription/keep.hpp>
#include <duraq/subscription/kept_item.hpp>
#include <duraq/subscription/recorder.hpp>
#include <duraq/subscription/restore.hpp>
#include <duraq/subscription/subscription_store.hpp>
