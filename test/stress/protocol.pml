/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The protocol of lease, gate and eviction, for spin to check in every interleaving.
 *
 * Two threads register one buffer and release it, themselves or through a third thread, while
 * another discards the buffer's pages. Its hook reports that, or queues the report if the mutex is
 * busy. A thread's store to `returned` waits in a store buffer, as it does in a processor. The claims:
 *   - what a thread holds is pinned;
 *   - it has the pages that were there when the thread asked, or newer ones;
 *   - in the end, everything that was retired has been unpinned, once.
 *
 * With -DEVICT, a thread evicts in the discarder's place. Each -DBREAK_ takes out one step of the
 * protocol.
 */
#define THREADS 2
#define ENTRIES 3
#define NONE 255
#define LEASE(thread, entry) ((thread) * ENTRIES + (entry))

bit mutex;
byte gate;
byte backlog;
byte pages_now = 1;
byte pages_announced = 1; /* what every thread may rely on */

byte entries_made;
bit listed[ENTRIES];
bit pending[ENTRIES];
bit dead[ENTRIES];
byte pinned_pages[ENTRIES]; /* 0: not pinned */
bit looks_due;

byte taken[THREADS * ENTRIES];
byte returned[THREADS * ENTRIES];
bit revoked[THREADS * ENTRIES];
bit attached[THREADS * ENTRIES];
byte buffered[THREADS] = NONE; /* the lease whose `returned` is about to rise */
byte handed_over = NONE;

#define HELD(lease) (taken[lease] != returned[lease])
#define UNUSED(entry) (!pending[entry] && !attached[LEASE(0, entry)] && !attached[LEASE(1, entry)])

inline drain(thread)
{
    if
    :: buffered[thread] != NONE -> returned[buffered[thread]]++; buffered[thread] = NONE
    :: else
    fi
}

inline lock() { atomic { !mutex -> mutex = 1 } }
inline lock_as(thread) { atomic { !mutex -> mutex = 1; drain(thread) } }

inline detach_if_idle(lease)
{
    d_step { attached[lease] = attached[lease] && HELD(lease) }
}

/* Unpinning at once is the worst case: the real one comes later. */
inline bury_if_unused(entry)
{
    d_step {
        if
        :: entry < entries_made && !listed[entry] && !dead[entry] && UNUSED(entry) ->
            assert(pinned_pages[entry]);
            dead[entry] = 1;
            pinned_pages[entry] = 0
        :: else
        fi
    }
}

inline retire(entry)
{
    if
    :: listed[entry] ->
        listed[entry] = 0;
#ifdef BREAK_REVOKE_FIRST
        detach_if_idle(LEASE(0, entry));
#endif
        revoked[LEASE(0, entry)] = 1;
        revoked[LEASE(1, entry)] = 1;
        detach_if_idle(LEASE(0, entry));
        detach_if_idle(LEASE(1, entry));
        looks_due = looks_due || attached[LEASE(0, entry)] || attached[LEASE(1, entry)];
        bury_if_unused(entry)
    :: else
    fi
}

inline finish(lease)
{
    detach_if_idle(lease);
    bury_if_unused(lease % ENTRIES);
    mutex = 0
}

inline attach(lease)
{
    attached[lease] = 1;
    taken[lease]++;
    revoked[lease] = !listed[lease % ENTRIES]
}

inline pass_gate()
{
#ifndef BREAK_GATE
    gate == 0
#else
    skip
#endif
}

inline miss()
{
    d_step {
        entry = entries_made;
        entries_made++;
        pending[entry] = 1;
#ifndef BREAK_LIST_BEFORE_PIN
        listed[entry] = 1;
#endif
        mutex = 0
    }
    pinned_pages[entry] = pages_now;
    lock();
    d_step {
#ifdef BREAK_LIST_BEFORE_PIN
        listed[entry] = 1;
#endif
        attach(LEASE(me, entry));
        pending[entry] = 0;
        mutex = 0
    }
}

inline acquire()
{
    pass_gate();
    atomic {
        drain(me);
        if
        :: entry != NONE && !revoked[LEASE(me, entry)] -> taken[LEASE(me, entry)]++
        :: else -> entry = NONE
        fi
    }
    do
    :: entry == NONE ->
        lock();
        if
        :: listed[0] -> entry = 0
        :: listed[1] -> entry = 1
        :: listed[2] -> entry = 2
        :: else
        fi;
        if
        :: entry == NONE -> miss()
        :: entry != NONE && pending[entry] -> mutex = 0; !pending[entry]; entry = NONE
        :: else -> d_step { attach(LEASE(me, entry)); mutex = 0 }
        fi
    :: else -> break
    od
}

proctype user(byte me; byte rounds)
{
    byte entry = NONE;
    byte needs;

    do
    :: rounds == 0 -> break
    :: else ->
        d_step { rounds--; needs = pages_announced }
        acquire();
        atomic { assert(pinned_pages[entry] >= needs); needs = 0 }
        if
        :: atomic { handed_over == NONE -> handed_over = LEASE(me, entry) }
        :: atomic { assert(pinned_pages[entry]); buffered[me] = LEASE(me, entry) }
            if
            :: revoked[LEASE(me, entry)] -> lock_as(me); finish(LEASE(me, entry))
            :: else
            fi
        fi
    od
}

proctype store_buffers()
{
end:
    do
    :: d_step { buffered[0] != NONE -> drain(0) }
    :: d_step { buffered[1] != NONE -> drain(1) }
    od
}

proctype releaser()
{
end:
    do
    :: handed_over != NONE ->
        if
        :: d_step {
            !revoked[handed_over] ->
            assert(pinned_pages[handed_over % ENTRIES]);
            taken[handed_over]--;
            handed_over = NONE
        }
        :: revoked[handed_over] ->
            lock();
            d_step { assert(pinned_pages[handed_over % ENTRIES]); taken[handed_over]-- }
            finish(handed_over);
            handed_over = NONE
        fi
    od
}

proctype evictor()
{
    byte entry;

    lock();
    select (entry : 0 .. 2);
    if
    :: !pending[entry] && !HELD(LEASE(0, entry)) && !HELD(LEASE(1, entry)) -> retire(entry)
    :: else
    fi;
    d_step { entry = 0; mutex = 0 }
}

inline retire_all()
{
    retire(0);
    retire(1);
    retire(2);
    mutex = 0
}

/* It never waits. */
inline report()
{
    if
    :: atomic { !mutex -> mutex = 1 }; retire_all()
    :: d_step {
        mutex ->
        backlog++;
#ifndef BREAK_GATE_WHILE_QUEUED
        gate++
#endif
    }
    fi
}

proctype discarder()
{
    report();
    pages_now++;
#ifndef BREAK_REPORT_AFTER
    report();
#endif
    pages_announced = pages_now
}

proctype event_thread()
{
end:
    do
    :: atomic { backlog && !mutex -> mutex = 1; backlog-- }
        retire_all();
#ifndef BREAK_GATE_WHILE_QUEUED
        gate--
#endif
    od
}

/* It waits far longer than a store can stay in a buffer. */
proctype service()
{
    byte lease;

end:
    do
    :: d_step {
        looks_due && !mutex && buffered[0] == NONE && buffered[1] == NONE ->
        looks_due = 0;
        for (lease : 0 .. THREADS * ENTRIES - 1) {
            attached[lease] = attached[lease] && (listed[lease % ENTRIES] || HELD(lease));
            bury_if_unused(lease % ENTRIES)
        }
        lease = 0
    }
    od
}

init
{
    atomic {
        run user(0, 2);
        run user(1, 1);
        run store_buffers();
        run releaser();
#ifdef EVICT
        run evictor();
#else
        run discarder();
        run event_thread();
#endif
#ifndef BREAK_LOOK_AGAIN
        run service()
#endif
    }
    timeout;
    assert((listed[0] || !pinned_pages[0]) && (listed[1] || !pinned_pages[1]) &&
           (listed[2] || !pinned_pages[2]))
}
