/*
 * The pool's sleep (engine/dispatch/confirm/pool.c, lane.c): a publisher wakes a worker only if
 * none is searching, and a searcher that finds work wakes the next if there is more.
 *
 * Each callback either returns or blocks until every message has been taken, so a worker left
 * asleep beside a message is a deadlock.
 */
#define WORKERS 3
#define MESSAGES 3

byte published, cursor;
byte searchers, sleepers; /* the two halves of `idle` */
byte aside;
byte wake_ups;            /* the semaphore */

/* akl_pool_wake_fenced */
inline wake()
{
    atomic {
        must_post = sleepers && !searchers;
        sleepers = sleepers - must_post;
        searchers = searchers + must_post
    }
    atomic { wake_ups = wake_ups + must_post; must_post = false }
}

/* akl_lane_has_work_approx reads the cursor, then the count. */
inline look()
{
    seen = cursor;
    atomic { has_work = published > seen; seen = 0 }
}

inline wake_if_work_is_left()
{
    look();
    if
    :: has_work -> wake()
    :: else
    fi
}

active proctype pump()
{
    bool must_post;

    do
    :: published == MESSAGES -> break
    :: published < MESSAGES -> published++; wake()
    :: published + 1 < MESSAGES -> published = published + 2; wake()
    od
}

active [WORKERS] proctype worker()
{
    byte seen;
    bool is_searching, has_work, must_post;

    do
    :: seen = cursor;
        if
        :: published > seen ->
            atomic { has_work = cursor == seen; cursor = cursor + has_work; seen = 0 }
            if
            :: has_work ->
                if
                :: is_searching ->
                    atomic { searchers--; is_searching = false }
#ifndef BROKEN_SEARCHER_WAKES_NO_SUCCESSOR
                    wake_if_work_is_left()
#endif
                :: else
                fi;
                has_work = false;
                if
                :: true -> cursor == MESSAGES
                :: true
                fi
            :: !has_work /* lost the swap, and tries again */
            :: !has_work -> /* or stands aside, for a nap that ends by itself */
                atomic { searchers = searchers + !is_searching; is_searching = true; aside++ }
                aside--
            fi
        :: else ->
            atomic { searchers = searchers + !is_searching; is_searching = true; seen = 0 }
            if
            :: aside
            :: atomic { searchers--; sleepers++ } /* also on a stale reading of `aside` */
#ifndef BROKEN_NO_RECHECK_BEFORE_PARKING
                wake_if_work_is_left();
#endif
end_asleep:     atomic { wake_ups > 0 -> wake_ups--; has_work = false }
            fi
        fi
    od
}

active proctype every_message_is_taken()
{
    timeout -> assert(cursor == MESSAGES)
}
