package java.lang;

public final class Integer {
    public static final int MIN_VALUE = 1 << 31;
    public static final int MAX_VALUE = ~MIN_VALUE;
    public static final Class<Integer> TYPE = Class.getPrimitiveClass("int");

    private Integer() {}

    public static int compare(int a, int b) { return a < b ? -1 : a == b ? 0 : 1; }

    public static int compareUnsigned(int a, int b) { return compare(a ^ MIN_VALUE, b ^ MIN_VALUE); }

    public static int signum(int x) { return compare(x, 0); }

    public static int hashCode(int x) { return x; }

    public static int sum(int a, int b) { return a + b; }

    public static int min(int a, int b) { return Math.min(a, b); }

    public static int max(int a, int b) { return Math.max(a, b); }

    public static int rotateLeft(int x, int count) { return x << count | x >>> -count; }

    public static int rotateRight(int x, int count) { return x >>> count | x << -count; }

    public static int lowestOneBit(int x) { return x & -x; }

    public static int highestOneBit(int x) { return x & MIN_VALUE >>> numberOfLeadingZeros(x); }

    public static int numberOfTrailingZeros(int x) { return bitCount(~x & x - 1); }

    public static int numberOfLeadingZeros(int x) {
        for (int shift = 1; shift < 32; shift *= 2) x |= x >>> shift;
        return bitCount(~x);
    }

    public static int bitCount(int x) {
        int count = 0;
        for (; x != 0; x &= x - 1) count++;
        return count;
    }

    public static int reverseBytes(int x) {
        int reversed = 0;
        for (int shift = 0; shift < 32; shift += 8) reversed = reversed << 8 | x >>> shift & 0xff;
        return reversed;
    }

    public static int reverse(int x) {
        x = x >>> 1 & 0x55555555 | (x & 0x55555555) << 1;
        x = x >>> 2 & 0x33333333 | (x & 0x33333333) << 2;
        x = x >>> 4 & 0x0f0f0f0f | (x & 0x0f0f0f0f) << 4;
        return reverseBytes(x);
    }

    public static int remainderUnsigned(int a, int b) { return a - divideUnsigned(a, b) * b; }

    public static int divideUnsigned(int a, int b) { return (int) (toUnsignedLong(a) / toUnsignedLong(b)); }

    public static long toUnsignedLong(int x) { return x & 0xffffffffL; }

    public static String toString(int x) { return Long.toString(x); }

    public static String toHexString(int x) { return Long.toHexString(toUnsignedLong(x)); }
}
