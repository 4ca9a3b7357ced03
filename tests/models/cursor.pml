/*
 * Runs and cuts (engine/dispatch/confirm/cursor.h, serve.c), with store buffers: a worker's stores of its
 * progress reach memory late, unless it fences or another's membarrier makes it.
 *
 * Each entry is taken exactly once, also when one callback blocks until all the rest are taken.
 */
#define WORKERS 3
#define ENTRIES 3
#define IN_RUN 128
#define NOTHING 255

byte word, run_next, run_end;
bool run_is_cut, run_has_owner, is_locked;
/* Each worker's oldest and newest buffered value of run_next. They rise by one. */
byte oldest[WORKERS] = NOTHING, newest[WORKERS];
bool is_taken[ENTRIES], one_has_blocked;
byte taken;

inline drain(who)
{
    if
    :: oldest[who] != NOTHING -> run_next = newest[who]; oldest[who] = NOTHING; newest[who] = 0
    :: else
    fi
}

inline lock()
{
    atomic { !is_locked -> is_locked = true; drain(_pid) }
}

inline confirm()
{
    atomic {
        assert(!is_taken[next]);
        is_taken[next] = true;
        taken++;
        next++;
        if
        :: !one_has_blocked -> one_has_blocked = true; taken == ENTRIES
        :: true
        fi
    }
}

inline share_again()
{
    run_end = run_next;
    word = run_end
}

/* Leaves the first entry that the run did not take in `seen`. */
inline end_run()
{
    lock();
    if
    :: word & IN_RUN -> share_again()
    :: else
    fi;
    atomic { seen = run_end; run_has_owner = false; is_locked = false }
}

inline serve_in_run()
{
    do
    :: end_run(); break /* the turn's end or limit */
    :: next < ENTRIES ->
#ifdef BROKEN_CHECK_BEFORE_STORE
        seen = run_is_cut;
#endif
        atomic {
            newest[_pid] = next + 1;
            oldest[_pid] = (oldest[_pid] == NOTHING -> next + 1 : oldest[_pid])
        }
#ifndef BROKEN_CHECK_BEFORE_STORE
        seen = run_is_cut;
#endif
        if
        :: !seen -> confirm()
        :: else ->
            end_run();
#ifndef BROKEN_OWNER_DROPS_ENTRY_IN_DOUBT
            if
            :: seen != next -> confirm()
            :: else
            fi;
#endif
            break
        fi
    od
}

inline cut_run()
{
    lock();
    if
    :: word & IN_RUN ->
        run_is_cut = true;
#ifndef BROKEN_NO_MEMBARRIER
        /* Only the owner has anything buffered. */
        atomic { drain(0); drain(1); drain(2) }
#endif
        share_again()
    :: else
    fi;
    is_locked = false
}

inline begin_run()
{
    lock();
    if
#ifdef BROKEN_NEW_RUN_BESIDE_OLD_OWNER
    :: !(word & IN_RUN) ->
#else
    :: !run_has_owner ->
#endif
        run_next = next;
        run_is_cut = false;
        atomic {
            seen = word == next;
            word = (seen -> next | IN_RUN : word);
            run_has_owner = seen
        }
    :: else -> seen = false
    fi;
    is_locked = false
}

active [WORKERS] proctype worker()
{
    byte next, seen;

end:
    do
    :: atomic { (word & IN_RUN -> run_next : word) < ENTRIES -> next = word }
        if
        :: next & IN_RUN -> cut_run()
        :: next < ENTRIES && _pid < 2 -> /* the third worker's callbacks have been slow */
            begin_run();
            if
            :: seen -> serve_in_run()
            :: else
            fi
        :: next < ENTRIES ->
            if
            :: atomic { word == next -> word++ } confirm()
            :: word != next
            fi
        fi;
        atomic { next = 0; seen = 0 }
    od
}

inline let_one_store_out(who)
{
    oldest[who] != NOTHING;
    run_next = oldest[who];
    if
    :: oldest[who] == newest[who] -> drain(who)
    :: else -> oldest[who]++
    fi
}

active proctype memory()
{
    do
    :: atomic { let_one_store_out(0) }
    :: atomic { let_one_store_out(1) }
    :: timeout -> assert(taken == ENTRIES); break
    od
}
