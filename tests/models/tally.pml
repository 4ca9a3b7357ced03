/*
 * A topic's count of trips (engine/breaker/tally.h), as it is spread over stripes and then sealed
 * by an eviction. Each trip is in the sealed sum, or learns that it must count itself elsewhere.
 */
#define ADDERS 3
#define STRIPES 2

byte count[STRIPES + 1]; /* the first word, then the stripes */
bool is_sealed[STRIPES + 1];
bool is_spread;
byte counted, sum;

active [ADDERS] proctype adder()
{
    byte word;

    if
    :: !is_spread
    :: is_spread -> select(word : 1 .. STRIPES)
    fi;
    atomic { count[word]++; counted = counted + !is_sealed[word] }
}

active proctype evictor()
{
    byte word;

    if
    :: is_spread = true
    :: true
    fi;
    for (word : 0 .. (is_spread -> STRIPES : 0)) {
#ifdef BROKEN_READ_APART_FROM_SEAL
        sum = sum + count[word];
        is_sealed[word] = true
#else
        atomic { sum = sum + count[word]; is_sealed[word] = true }
#endif
    }
    timeout -> assert(sum == counted)
}
