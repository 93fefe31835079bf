package sunda.internal;

import jdk.internal.misc.Unsafe;

/** Every look-up of a thread local asks this. */
final class References {
    private static final Unsafe MEMORY = Unsafe.getUnsafe();
    private static final long REFERENT = MEMORY.objectFieldOffset(java.lang.ref.Reference.class, "referent");

    static boolean refersTo0(Object reference, Object object) { return MEMORY.getReference(reference, REFERENT) == object; }
}
