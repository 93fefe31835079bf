package sunda;

/** A int array that never changes, so that {@link Jit#specialize} can fold its elements. */
public final class ConstInts {
    private final int[] values;

    private ConstInts(int[] values) {
        this.values = values;
    }

    /** Takes a copy of the elements. */
    public static ConstInts of(int... values) {
        return new ConstInts(values.clone());
    }

    /** The element at an index, which is checked as an array's is. */
    public int get(int index) {
        return values[index];
    }

    /** How many elements there are. */
    public int length() {
        return values.length;
    }
}
