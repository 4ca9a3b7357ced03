/*
 * Flush and close (engine/dispatch/drain.c, pump/offer.c). What is owed is counted by the slots'
 * occupants, which the pump marks before it hands a message over and before it moves the head.
 *
 * A flush returns, and only after the callbacks of all that was claimed before it. So does a close,
 * and nothing is accepted after it. pump.pml and pool.pml cover the other threads' sleep.
 */
#define SENDERS 2
#define SLOTS 2
#define WORKERS 2

byte tail;      /* one word with the next */
bool is_closed;
bool is_committed[SENDERS + 1];
byte head;
byte occupant[SLOTS], message_in[SLOTS];
byte ready[SENDERS], published, cursor;
bool is_closing, is_finished;
byte progress; /* an akl_event: this count, and the next flag */
bool is_awaited;
bool is_in_futex;
bool is_confirmed[SENDERS];

inline notify()
{
    atomic { word = is_awaited; is_awaited = false }
    progress = progress + word;
    atomic { is_in_futex = is_in_futex && !word; word = 0 }
}

active [SENDERS] proctype sender()
{
    byte position;

    if
#ifdef BROKEN_FLAG_APART_FROM_CLAIM
    :: !is_closed -> atomic { position = tail; tail++ }
#else
    :: atomic { !is_closed -> position = tail; tail++ }
#endif
        is_committed[position] = true
    :: is_closed
    fi
}

active proctype pump()
{
    byte slot, next, word;

    do
    :: is_committed[next] ->
        if
        :: !occupant[0] -> slot = 0
        :: !occupant[1] -> slot = 1
        fi;
#ifdef BROKEN_COUNT_AFTER_HEAD_MOVES
        head = next + 1;
#endif
#ifndef BROKEN_COUNT_AFTER_HAND_OVER
        occupant[slot] = next + 1;
#endif
        d_step { message_in[slot] = next; ready[next] = slot; next++ }
        head = next;
        published = next;
#ifdef BROKEN_COUNT_AFTER_HAND_OVER
        occupant[slot] = next;
#endif
        notify()
    :: is_closing && next == tail -> break
    od;
    is_finished = true;
    notify()
}

active [WORKERS] proctype worker()
{
    byte slot, word;

end:
    do
    :: atomic { cursor < published -> slot = ready[cursor]; cursor++ }
        d_step {
            assert(!is_confirmed[message_in[slot]]);
            is_confirmed[message_in[slot]] = true
        }
        atomic { occupant[slot] = 0; slot = 0 }
        notify()
    od
}

/* has_ended or is_confirmed. The pass over the slots goes on from where it last stopped. */
inline look(needs_end)
{
    is_done = !needs_end || is_finished;
    is_done = is_done && head >= mark;
    do
    :: is_done && next_slot < SLOTS ->
        d_step {
            is_done = !occupant[next_slot] || occupant[next_slot] > mark;
            next_slot = next_slot + is_done
        }
    :: else -> break
    od
}

inline wait_until(needs_end)
{
    atomic { mark = tail; next_slot = 0 }
    do
    :: look(needs_end);
        if
        :: is_done -> break
        :: else
        fi;
#ifdef BROKEN_KEY_READ_AFTER_FLAG
        is_awaited = true;
        key = progress;
#else
        key = progress;
        is_awaited = true;
#endif
#ifndef BROKEN_NO_RECHECK_OF_ZERO_COUNT
        look(needs_end);
        if
        :: is_done -> break
        :: else
        fi;
#endif
        atomic { is_in_futex = progress == key; key = 0 }
        !is_in_futex
    od;
    assert((mark < 1 || is_confirmed[0]) && (mark < 2 || is_confirmed[1]))
}

active proctype host()
{
    byte mark, next_slot, key;
    bool is_done;

    if
    :: wait_until(false)
    :: true
    fi;
    is_closed = true;
    is_closing = true;
    wait_until(true);
    assert(tail == mark)
}
