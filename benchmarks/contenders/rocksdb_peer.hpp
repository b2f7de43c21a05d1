#pragma once

#include "contender.hpp"

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string_view>

#include <rocksdb/db.h>
#include <rocksdb/memtablerep.h>
#include <rocksdb/write_batch.h>

namespace bench {

/// One synced write batch for each sync, no compression, and range deletes.
class rocksdb_peer {
public:
    explicit rocksdb_peer(const setup& wanted) {
        rocksdb::Options options;
        options.create_if_missing = true;
        options.compression = rocksdb::kNoCompression;
        options.max_write_buffer_number = 4;
        // A reused log file needs no metadata written at a sync.
        options.recycle_log_file_num = 4;
        options.wal_recovery_mode = rocksdb::WALRecoveryMode::kSkipAnyCorruptedRecords;
        // Several times faster to fill than the default. A read would sort it, but reads here follow a reopening.
        options.memtable_factory = std::make_shared<rocksdb::VectorRepFactory>();
        options.allow_concurrent_memtable_write = false;
        rocksdb::DB* opened = nullptr;
        check(rocksdb::DB::Open(options, wanted.directory, &opened));
        database_.reset(opened);
    }

    void put(std::uint64_t key, std::string_view bytes) { check(batch_.Put(sortable{key}.slice(), bytes)); }

    /// It sees what was stored at the first call: one iterator for a whole drain never meets the tombstones.
    template <std::invocable<std::string_view> Visitor>
    void take(std::uint64_t from, std::uint64_t to, const Visitor& each) {
        if (!reader_) {
            rocksdb::ReadOptions options;
            options.fill_cache = false;
            reader_.reset(database_->NewIterator(options));
        }
        const sortable first{from};
        const sortable end{to};
        // A needless seek would walk over every deleted key that follows, once for each queue.
        if (from < read_until_ || (reader_->Valid() && reader_->key().compare(first.slice()) < 0))
            reader_->Seek(first.slice());
        read_until_ = to;
        for (; reader_->Valid() && reader_->key().compare(end.slice()) < 0; reader_->Next())
            each(reader_->value().ToStringView());
        check(reader_->status());
        check(batch_.DeleteRange(first.slice(), end.slice()));
    }

    void sync() {
        rocksdb::WriteOptions options;
        options.sync = true;
        check(database_->Write(options, &batch_));
        batch_.Clear();
    }

    void close() {
        reader_.reset();
        check(database_->Close());
        database_.reset();
    }

private:
    class sortable {
    public:
        explicit sortable(std::uint64_t key) {
            for (std::size_t place = bytes_.size(); place-- > 0; key >>= 8U) bytes_[place] = static_cast<char>(key);
        }

        [[nodiscard]] rocksdb::Slice slice() const { return {bytes_.data(), bytes_.size()}; }

    private:
        std::array<char, 8> bytes_{};
    };

    static void check(const rocksdb::Status& status) {
        if (!status.ok()) throw std::runtime_error{"RocksDB: " + status.ToString()};
    }

    std::unique_ptr<rocksdb::DB> database_;
    std::unique_ptr<rocksdb::Iterator> reader_;
    /// The reader is at the first key from this one on.
    std::uint64_t read_until_ = ~std::uint64_t{0};
    rocksdb::WriteBatch batch_;
};

} // namespace bench
