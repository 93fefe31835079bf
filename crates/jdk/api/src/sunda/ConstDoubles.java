package sunda;

/** A double array that never changes, so that {@link Jit#specialize} can fold its elements. */
public final class ConstDoubles {
    private final double[] values;

    private ConstDoubles(double[] values) {
        this.values = values;
    }

    /** Takes a copy of the elements. */
    public static ConstDoubles of(double... values) {
        return new ConstDoubles(values.clone());
    }

    /** The element at an index, which is checked as an array's is. */
    public double get(int index) {
        return values[index];
    }

    /** How many elements there are. */
    public int length() {
        return values.length;
    }
}
