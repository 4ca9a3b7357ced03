/*
 * The pump's sleep (idle in engine/dispatch/pump/pump.c, ring/ring.c, engine/base/park.c): the
 * tail's SLEEPING flag and the parker. Senders never stop the pump, so a lost wake-up leaves it
 * asleep with work.
 */
#define SENDERS 2
#define SENDS_EACH 2
#define SENDS (SENDERS * SENDS_EACH)

mtype = { AWAKE, UNPARKED, ASLEEP };

byte tail;     /* one word with the next */
bool sleeping;
bool is_committed[SENDS + 1];
mtype parker = AWAKE;
bool is_in_futex;

inline unpark()
{
    atomic { was_asleep = parker == ASLEEP; parker = UNPARKED }
    if
    :: was_asleep -> atomic { is_in_futex = false; was_asleep = false }
    :: else
    fi
}

inline park()
{
    atomic {
#ifdef BROKEN_EARLY_UNPARK_FORGOTTEN
        parker = ASLEEP;
#else
        parker = (parker == AWAKE -> ASLEEP : parker);
#endif
        may_wait = parker == ASLEEP
    }
    if
    :: may_wait ->
        is_in_futex = parker == ASLEEP;
        if
        :: !is_in_futex
        :: has_timeout -> is_in_futex = false
        fi
    :: else
    fi;
    atomic { parker = AWAKE; may_wait = false }
}

active [SENDERS] proctype sender()
{
    byte sent, position;
    bool must_wake, was_asleep;

    do
    :: sent == SENDS_EACH -> break
    :: else ->
        atomic { position = tail; must_wake = sleeping; tail++; sleeping = false }
        atomic { is_committed[position] = true; position = 0; sent++ }
        if
        :: must_wake -> unpark()
        :: else
        fi
    od
}

/* ackline_transport_wake, a timer or a refused sender: a wake-up that brings no record. */
active proctype bystander()
{
    bool was_asleep;
    unpark()
}

active proctype pump()
{
    byte head;
    bool has_timeout, may_wait;

    do
    :: head == SENDS -> break
    :: is_committed[head] -> head++
    :: else ->
        /* akl_ring_begin_sleep */
        atomic {
#ifdef BROKEN_NO_RECHECK_BEFORE_PARKING
            has_timeout = false;
#else
            has_timeout = tail != head;
#endif
            sleeping = sleeping || !has_timeout
        }
#ifdef BROKEN_NO_NAP_BEHIND_A_CLAIM
        has_timeout = has_timeout && is_committed[head];
#endif
        park();
        sleeping = false
    od
}
