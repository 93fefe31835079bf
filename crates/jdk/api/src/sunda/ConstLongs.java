package sunda;

/** A long array that never changes, so that {@link Jit#specialize} can fold its elements. */
public final class ConstLongs {
    private final long[] values;

    private ConstLongs(long[] values) {
        this.values = values;
    }

    /** Takes a copy of the elements. */
    public static ConstLongs of(long... values) {
        return new ConstLongs(values.clone());
    }

    /** The element at an index, which is checked as an array's is. */
    public long get(int index) {
        return values[index];
    }

    /** How many elements there are. */
    public int length() {
        return values.length;
    }
}
