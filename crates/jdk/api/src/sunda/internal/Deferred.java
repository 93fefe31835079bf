package sunda.internal;

/** A specialization that waits until enough calls have been made to repay it. Sunda fills in the fields. */
public final class Deferred {
    private Class<?> type;
    private Object target;
    private int callsLeft;

    private Deferred() {}

    /** The object that takes the next call. A race may specialize twice, which does no harm. */
    public Object next() {
        int left = callsLeft;
        if (left > 0) {
            callsLeft = left - 1;
            if (left == 1) {
                target = specialize(type, target);
            }
        }
        return target;
    }

    private static native Object specialize(Class<?> type, Object function);
}
