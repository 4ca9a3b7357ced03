// atomic_queue, sized at compile time, with its single-producer form for the second stage.
#include "bench/pipelines/peer.hpp"

#include <atomic_queue/atomic_queue.h>

#include <algorithm>

namespace
{

// Elements fill whole cache lines, so shuffling them would only defeat the prefetcher.
template <class Element, bool single_producer>
using Queue =
    atomic_queue::AtomicQueue2<Element, PEER_CAPACITY, false, true, false, single_producer>;

// With one reader, what the size promises is there, so `pop` can skip `try_pop`'s checks.
template <class From, class Element> size_t take(From &queue, Element *taken)
{
    const size_t count = std::min<size_t>(queue.was_size(), PEER_TAKE);
    for (size_t i = 0; i < count; i++)
        taken[i] = queue.pop();
    return count;
}

class Queues
{
  public:
    // `push` is the faster call, but spins while the queue is full, so it is used only when there
    // is room for a batch from every sender.
    size_t offer(size_t /*sender*/, const ackline_message *messages, size_t count)
    {
        if (records.was_size() + senders * count > PEER_CAPACITY)
            return 0;
        for (size_t i = 0; i < count; i++)
            records.push(messages[i]);
        return count;
    }

    size_t take_records(const peer_record **taken)
    {
        *taken = taken_records;
        return take(records, taken_records);
    }

    size_t offer_receipts(const peer_record *from, size_t count)
    {
        count = std::min<size_t>(count, PEER_CAPACITY - receipts.was_size());
        for (size_t i = 0; i < count; i++)
            receipts.push(from[i]);
        return count;
    }

    size_t take_receipts(const peer_receipt **taken)
    {
        *taken = taken_receipts;
        return take(receipts, taken_receipts);
    }

    explicit Queues(size_t sender_count) : senders(sender_count)
    {
    }

  private:
    size_t senders;
    Queue<bench::Record, false> records;
    Queue<bench::Receipt, true> receipts;
    bench::Record taken_records[PEER_TAKE];
    bench::Receipt taken_receipts[PEER_TAKE];
};

pipeline *open_queues(const pipeline_setup *setup)
{
    return bench::open_peer(setup, new Queues(setup->senders));
}

} // namespace

const pipeline_kind pipeline_atomic_queue = {"atomic_queue", false, open_queues, nullptr, false};
