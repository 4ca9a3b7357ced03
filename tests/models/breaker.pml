/*
 * One topic's word (engine/breaker/breaker.c), under fail-fast senders, a host that trips and
 * resets, and a clock.
 *
 * A generation has one probe at a time and turns half-open once. A result decides only the
 * generation that admitted it, whichever failures are taken for noise. While the circuit is not
 * closed, the breaker never looks quiet.
 */
#define SENDERS 2
#define GENERATIONS 8

#define CLOSED 0
#define OPEN 1
#define HALF_OPEN 2
#define PROBING 4
#define STATE(word) ((word) & 3)
#define GENERATION(word) ((word) >> 3)
#define BY_HAND 255

byte word = 1 << 3 | OPEN;
byte generations = 1, not_closed = 1;
byte now, open_until = 1;
bool is_locked;
byte probes_out[GENERATIONS], half_openings[GENERATIONS]; /* not in the code */

#ifdef BROKEN_LATE_RESULT_DECIDES
#define IS_OWN_GENERATION true
#else
#define IS_OWN_GENERATION (GENERATION(word) == probe)
#endif
#define DECIDES                                                                                    \
    (STATE(word) == HALF_OPEN && (probe == BY_HAND || IS_OWN_GENERATION) ||                        \
     STATE(word) == OPEN && probe == BY_HAND && then >= open_until)

inline begin_generation(state)
{
    assert(STATE(word) == CLOSED || probe == BY_HAND || GENERATION(word) == probe);
    was_closed = STATE(word) == CLOSED;
#ifndef BROKEN_COUNT_AFTER_OPENING
    not_closed = not_closed + (was_closed && state != CLOSED);
#endif
    atomic {
        generations++;
        word = generations << 3 | state;
        assert(state == CLOSED || not_closed)
    }
#ifdef BROKEN_COUNT_AFTER_OPENING
    not_closed = not_closed + (was_closed && state != CLOSED);
#endif
    atomic { not_closed = not_closed - (!was_closed && state == CLOSED); was_closed = false }
}

inline lock()
{
    atomic { !is_locked -> is_locked = true }
}

inline unlock()
{
    atomic { assert(not_closed == (STATE(word) != CLOSED)); is_locked = false; then = 0 }
}

inline fail()
{
    then = now;
    if
    :: STATE(word) != CLOSED && !DECIDES -> then = 0
    :: else ->
        lock();
        if
        :: STATE(word) == CLOSED /* acks outweigh the failure */
        :: STATE(word) == CLOSED || DECIDES -> open_until = then + 1; begin_generation(OPEN)
        :: else
        fi;
        unlock()
    fi
}

inline succeed()
{
    lock();
    if
    :: probe == BY_HAND || DECIDES -> begin_generation(CLOSED)
    :: else
    fi;
    unlock()
}

/* akl_breaker_admit, with current_word. It leaves `probe` at zero unless this send is one. */
inline admit()
{
    do
    :: seen = word;
        if
        :: STATE(seen) == OPEN ->
            then = open_until;
            if
            :: now < then -> break
            :: else
            fi;
            atomic {
                if
#ifdef BROKEN_COOLDOWN_ENDS_WITHOUT_SWAP
                :: true ->
#else
                :: word != seen
                :: else ->
#endif
                    word = seen - OPEN + HALF_OPEN;
                    half_openings[GENERATION(seen)]++;
                    assert(half_openings[GENERATION(seen)] == 1);
                    seen = word
                fi
            }
        :: else
        fi;
        if
        :: STATE(seen) == CLOSED || (seen & PROBING) -> break
        :: STATE(seen) == OPEN
        :: else ->
            atomic {
                if
#ifdef BROKEN_TURN_TAKEN_WITHOUT_SWAP
                :: true ->
#else
                :: word != seen
                :: else ->
#endif
                    word = seen | PROBING;
                    probe = GENERATION(seen);
                    probes_out[probe]++;
                    assert(probes_out[probe] == 1);
                    break
                fi
            }
        fi
    od
}

inline withdraw()
{
    atomic {
        probes_out[probe]--;
        word = (word == (probe << 3 | HALF_OPEN | PROBING) -> word - PROBING : word)
    }
}

active [SENDERS] proctype sender()
{
    byte seen, then, probe;
    bool is_refused, was_closed;

    if
    :: not_closed -> admit()
    :: else
    fi;
    atomic { is_refused = !probe && STATE(seen) != CLOSED; seen = 0; then = 0 }
    if
    :: is_refused
    :: !is_refused -> fail()
    :: probe -> succeed()
    :: probe -> withdraw() /* it never left, or failed by its own fault */
    fi
}

active proctype host()
{
    byte then, calls, probe = BY_HAND;
    bool was_closed;

    do
    :: calls < 2 -> calls++; fail()
    :: calls < 2 -> calls++; succeed()
    :: break
    od
}

active proctype clock()
{
    now++;
    now++;
    now++
}
