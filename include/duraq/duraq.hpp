#pragma once

// The queues, and every policy that needs only LMDB and fmt.

#include <duraq/format.hpp>
#include <duraq/queue_factory.hpp>
#include <duraq/serializer/native.hpp>
#include <duraq/serializer/packed.hpp>
#include <duraq/staging/staged.hpp>
#include <duraq/staging/write_through.hpp>
#include <duraq/storage/lmdb.hpp>
#include <duraq/storage/memory.hpp>
#include <duraq/store.hpp>
