// What the peers written in C++ share.
#ifndef BENCH_PEER_HPP
#define BENCH_PEER_HPP

#include "bench/pipelines/peer.h"

namespace bench
{

// These convert from the stage before, so that a queue builds its element in place.
struct Record : peer_record {
    Record() = default;
    Record(const ackline_message &message) noexcept
    {
        peer_fill(this, &message);
    }
    Record &operator=(const ackline_message &message) noexcept
    {
        peer_fill(this, &message);
        return *this;
    }
};

struct Receipt : peer_receipt {
    Receipt() = default;
    Receipt(const peer_record &record) noexcept : peer_receipt(record.receipt)
    {
    }
};

// A pipeline over a class whose members mirror peer_queues.
template <class Queues> pipeline *open_peer(const pipeline_setup *setup, Queues *queues)
{
    static const peer_queues calls = {
        [](void *self, size_t sender, const ackline_message *messages, size_t count) {
            return static_cast<Queues *>(self)->offer(sender, messages, count);
        },
        [](void *self, const peer_record **taken) {
            return static_cast<Queues *>(self)->take_records(taken);
        },
        [](void *self, const peer_record *records, size_t count) {
            return static_cast<Queues *>(self)->offer_receipts(records, count);
        },
        [](void *self, const peer_receipt **taken) {
            return static_cast<Queues *>(self)->take_receipts(taken);
        },
        [](void *self) { delete static_cast<Queues *>(self); },
    };
    return peer_open(setup, &calls, queues);
}

} // namespace bench

#endif
