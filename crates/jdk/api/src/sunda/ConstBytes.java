package sunda;

/** A byte array that never changes, so that {@link Jit#specialize} can fold its elements. */
public final class ConstBytes {
    private final byte[] values;

    private ConstBytes(byte[] values) {
        this.values = values;
    }

    /** Takes a copy of the elements. */
    public static ConstBytes of(byte... values) {
        return new ConstBytes(values.clone());
    }

    /** The element at an index, which is checked as an array's is. */
    public byte get(int index) {
        return values[index];
    }

    /** How many elements there are. */
    public int length() {
        return values.length;
    }
}
