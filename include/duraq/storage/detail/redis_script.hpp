#pragma once

#include <string_view>

namespace duraq::detail::redis {

/// Everything that a store does on the server, each call one atomic step. docs/format.md describes the three keys.
///
/// Its arguments are the verb; the caller's name as a writer, the epoch that it claimed (0 if none) and the id of its
/// last confirmed batch; the id of this call; and what the verb needs. Ids only rise, so a call that was held up in
/// the network cannot undo a later one. The server rolls nothing back, so every check comes before the first write.
inline constexpr std::string_view script = R"lua(
local state, records, order = KEYS[1], KEYS[2], KEYS[3]
local verb, me, my_epoch, confirmed, id = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local store, epoch, writer, batch, count =
    unpack(redis.call('HMGET', state, 'store', 'epoch', 'writer', 'batch', 'count'))
epoch, batch, count = tonumber(epoch) or 0, tonumber(batch) or 0, tonumber(count) or 0
local whole = redis.call('HLEN', records) == count and redis.call('ZCARD', order) == count
local incomplete = 'DAMAGED one of its keys is missing, as after an eviction'

local function in_pieces(command, key, words)
    for first = 1, #words, 1000 do
        redis.call(command, key, unpack(words, first, math.min(first + 999, #words)))
    end
end

local function become_writer(new_store, new_epoch)
    -- These change nothing, but fail now, and not in the middle of a batch, if this user may not run them.
    redis.call('HDEL', records, '')
    redis.call('ZADD', order, 'XX', 0, '')
    redis.call('ZREMRANGEBYLEX', order, '+', '-')
    redis.call('ZRANGEBYLEX', order, '+', '-')
    redis.call('HSET', state, 'store', new_store, 'epoch', new_epoch, 'writer', me, 'batch', id, 'count', count)
    return {new_store, tostring(new_epoch)}
end

if writer == me and batch > id then return redis.error_reply('ERR a later call has overtaken this one') end

if verb == 'claim' then
    local wanted_store, wanted_epoch = ARGV[6], tonumber(ARGV[7])
    if store and store ~= wanted_store then return redis.error_reply('TAKEN it holds another store') end
    if epoch > wanted_epoch then return redis.error_reply('FENCED ' .. epoch) end
    if not whole then
        redis.call('UNLINK', records, order)
        count = 0
    end
    return become_writer(wanted_store, wanted_epoch)
end

if my_epoch ~= 0 and (writer ~= me or batch < confirmed) then
    if writer ~= me and epoch >= my_epoch then return redis.error_reply('FENCED ' .. epoch) end
    return redis.error_reply('DAMAGED the server has lost batches that it had confirmed')
end
if not whole then return redis.error_reply(incomplete) end

if verb == 'look' then return {writer or '', tostring(batch)} end

if verb == 'take' then
    if writer ~= me and ((writer or '') ~= ARGV[6] or tostring(batch) ~= ARGV[7]) then
        return redis.error_reply('TAKEN another process has written to it meanwhile')
    end
    return become_writer(store or ARGV[8], math.max(epoch, 1))
end

if verb == 'promote' then
    if not store then return redis.error_reply('EMPTY it holds no store') end
    return become_writer(store, writer == me and batch == id and epoch or epoch + 1)
end

if verb == 'get' then return redis.call('HGET', records, ARGV[6]) end

if verb == 'scan' then
    local found, bytes = {'end'}, 0
    local keys = redis.call('ZRANGEBYLEX', order, ARGV[6], ARGV[7], 'LIMIT', 0, ARGV[8])
    if #keys == tonumber(ARGV[8]) then found[1] = 'more' end
    for _, key in ipairs(keys) do
        if bytes > 2097152 then found[1] = 'more' break end
        local value = redis.call('HGET', records, key)
        if not value then return redis.error_reply('DAMAGED a record has lost its value') end
        found[#found + 1] = key
        found[#found + 1] = value
        bytes = bytes + #value
    end
    return found
end

-- Only a script's first write is refused for lack of memory, and then only one of this kind.
-- A repeat writes too, since WAIT covers only what its own connection has written.
redis.call('HSET', state, 'batch', id)
if batch == id then return 0 end
local values, members = {}, {}
local function store_puts()
    in_pieces('HSET', records, values)
    in_pieces('ZADD', order, members)
    values, members = {}, {}
end
for i = 6, #ARGV, 3 do
    local key, other = ARGV[i + 1], ARGV[i + 2]
    if ARGV[i] == 'put' then
        local size = #values
        values[size + 1], values[size + 2], members[size + 1], members[size + 2] = key, other, '0', key
    else
        if #values > 0 then store_puts() end
        local from, to = '[' .. key, '(' .. other
        local doomed = redis.call('ZRANGEBYLEX', order, from, to)
        if #doomed > 0 then
            in_pieces('HDEL', records, doomed)
            redis.call('ZREMRANGEBYLEX', order, from, to)
        end
    end
end
store_puts()
redis.call('HSET', state, 'count', redis.call('HLEN', records))
return 1
)lua";

} // namespace duraq::detail::redis
