// moodycamel's queue with tokens on both sides, bulk calls, large blocks and no allocation.
#include "bench/pipelines/peer.hpp"

#include <blockingconcurrentqueue.h>

#include <vector>

namespace
{

// Each sender has a queue of its own inside, of at most `capacity`.
template <size_t capacity> struct Traits : moodycamel::ConcurrentQueueDefaultTraits {
    static const size_t BLOCK_SIZE = 256;
    static const size_t EXPLICIT_INITIAL_INDEX_SIZE = capacity / BLOCK_SIZE;
};

template <class Element, size_t capacity, bool blocks> class Stage
{
  public:
    explicit Stage(size_t writers) : queue(capacity * writers), reader(queue)
    {
        // A writer keeps the blocks it has used, so filling each now fixes its share, and makes
        // it resident.
        for (size_t i = 0; i < writers; i++) {
            tokens.emplace_back(queue);
            for (size_t filled = 0; filled < capacity; filled++)
                bench_require(queue.try_enqueue(tokens.back(), Element{}), "fill a writer's share");
        }
        while (queue.try_dequeue_bulk(reader, buffer, PEER_TAKE) > 0) {
        }
    }

    template <class Source> size_t offer(size_t writer, const Source *from, size_t count)
    {
        const bool accepted = count == 1 ? queue.try_enqueue(tokens[writer], Element(*from))
                                         : queue.try_enqueue_bulk(tokens[writer], from, count);
        return accepted ? count : 0;
    }

    template <class Base> size_t take(const Base **taken)
    {
        *taken = buffer;
        if constexpr (blocks)
            return queue.wait_dequeue_bulk(reader, buffer, PEER_TAKE);
        else
            return queue.try_dequeue_bulk(reader, buffer, PEER_TAKE);
    }

  private:
    std::conditional_t<blocks, moodycamel::BlockingConcurrentQueue<Element, Traits<capacity>>,
                       moodycamel::ConcurrentQueue<Element, Traits<capacity>>>
        queue;
    std::vector<moodycamel::ProducerToken> tokens;
    alignas(BENCH_APART) moodycamel::ConsumerToken reader;
    Element buffer[PEER_TAKE];
};

template <size_t sender_capacity, bool blocks> class Queues
{
  public:
    explicit Queues(size_t senders) : records(senders), receipts(1)
    {
    }

    size_t offer(size_t sender, const ackline_message *messages, size_t count)
    {
        return records.offer(sender, messages, count);
    }

    size_t take_records(const peer_record **taken)
    {
        return records.take(taken);
    }

    size_t offer_receipts(const peer_record *from, size_t count)
    {
        return receipts.offer(0, from, count);
    }

    size_t take_receipts(const peer_receipt **taken)
    {
        return receipts.take(taken);
    }

  private:
    Stage<bench::Record, sender_capacity, blocks> records;
    Stage<bench::Receipt, PEER_CAPACITY, blocks> receipts;
};

template <size_t sender_capacity> pipeline *open_sized(const pipeline_setup *setup)
{
    if (setup->waiting == PIPELINE_BLOCK)
        return bench::open_peer(setup, new Queues<sender_capacity, true>(setup->senders));
    return bench::open_peer(setup, new Queues<sender_capacity, false>(setup->senders));
}

// The senders share the capacity, down to a floor under which they would mostly be waiting.
pipeline *open_queues(const pipeline_setup *setup)
{
    if (setup->senders == 1)
        return open_sized<PEER_CAPACITY>(setup);
    if (setup->senders <= 4)
        return open_sized<PEER_CAPACITY / 4>(setup);
    return open_sized<PEER_CAPACITY / 8>(setup);
}

} // namespace

const pipeline_kind pipeline_moodycamel = {"moodycamel", true, open_queues, nullptr, false};
