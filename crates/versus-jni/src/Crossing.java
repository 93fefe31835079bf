/** Methods that do next to nothing, so that the crossing is what is timed. */
final class Crossing {
    private Crossing() {}

    static int add(int left, int right) {
        return left + right;
    }

    static int last(int[] values) {
        return values[values.length - 1];
    }

    static String same(String text) {
        return text;
    }
}
