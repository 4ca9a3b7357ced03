/*
 * Claim and commit (ring/ring.h): two writers lap a ring of four lines with records of one or two.
 *
 * The reader gets every record, whole and in the order of the claims. Each record's second line is
 * a payload that imitates the mark due there on the next lap.
 */
#define CAPACITY 4
#define WRITERS 2
#define RECORDS_EACH 3
#define POSITION_MASK 31
#define MARK(position) (1 + (position) / CAPACITY % 2)
#define AT(position) ((position) % CAPACITY)

byte tail, head, limit = CAPACITY;
byte first_word[CAPACITY + 1]; /* the last line is the overhang */
byte lines_of[CAPACITY], serial_of[CAPACITY];
byte claims; /* not in the code: numbers the records */

/* akl_ring_refresh_limit */
inline refresh_limit()
{
    fresh = head + CAPACITY;
#ifdef BROKEN_LIMIT_MAY_FALL
    limit = fresh;
    my_limit = fresh;
#else
    do
    :: my_limit >= fresh -> break
    :: else ->
        atomic {
            if
            :: limit == my_limit -> limit = fresh
            :: else
            fi;
            my_limit = limit
        }
    od;
#endif
    fresh = 0
}

/* akl_ring_claim. A writer that is refused comes back when there is room. */
inline claim()
{
    do
    :: position = tail;
        my_limit = limit;
        if
        :: ((my_limit - position) & POSITION_MASK) < lines -> refresh_limit()
        :: else
        fi;
        if
        :: ((my_limit - position) & POSITION_MASK) < lines -> head + CAPACITY - tail >= lines
        :: else ->
            atomic {
                my_limit = 0;
                if
#ifdef BROKEN_CLAIM_WITHOUT_SWAP
                :: true ->
#else
                :: tail != position
                :: else ->
#endif
                    tail = position + lines;
                    assert(tail - head <= CAPACITY);
                    claims++;
                    serial = claims;
                    break
                fi
            }
        fi
    od
}

active [WRITERS] proctype writer()
{
    byte sent, lines, position, my_limit, fresh, serial;

    do
    :: sent == RECORDS_EACH -> break
    :: else ->
        if
        :: lines = 1
        :: lines = 2
        fi;
        claim();
#ifdef BROKEN_COMMIT_BEFORE_WRITE
        first_word[AT(position)] = MARK(position);
#endif
        atomic {
            lines_of[AT(position)] = lines;
            serial_of[AT(position)] = serial;
            if
            :: lines == 2 -> first_word[AT(position) + 1] = MARK(position + 1 + CAPACITY)
            :: else
            fi
        }
        atomic {
            first_word[AT(position)] = MARK(position);
            sent++;
            lines = 0; position = 0; serial = 0
        }
    od
}

active proctype reader()
{
    byte read, lines;

    do
    :: read == WRITERS * RECORDS_EACH -> break
    :: first_word[AT(head)] == MARK(head) ->
        atomic {
            read++;
            assert(serial_of[AT(head)] == read);
            lines = lines_of[AT(head)];
            serial_of[AT(head)] = 0;
            lines_of[AT(head)] = 0
        }
#ifndef BROKEN_NO_SCRUB
        if
#ifdef BROKEN_IDLE_LINE_KEEPS_ITS_MARK
        :: lines == 2 -> first_word[AT(head) + 1] = 0
#else
        :: lines == 2 -> first_word[AT(head + 1)] = 0
#endif
        :: else
        fi;
#endif
        atomic { head = head + lines; lines = 0 }
    od
}
