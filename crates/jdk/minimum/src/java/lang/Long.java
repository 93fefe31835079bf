package java.lang;

public final class Long {
    public static final long MIN_VALUE = 1L << 63;
    public static final long MAX_VALUE = ~MIN_VALUE;
    public static final Class<Long> TYPE = Class.getPrimitiveClass("long");

    private Long() {}

    public static int compare(long a, long b) { return a < b ? -1 : a == b ? 0 : 1; }

    public static int compareUnsigned(long a, long b) { return compare(a ^ MIN_VALUE, b ^ MIN_VALUE); }

    public static int signum(long x) { return compare(x, 0); }

    public static int hashCode(long x) { return (int) (x ^ x >>> 32); }

    public static long sum(long a, long b) { return a + b; }

    public static long min(long a, long b) { return Math.min(a, b); }

    public static long max(long a, long b) { return Math.max(a, b); }

    public static long rotateLeft(long x, int count) { return x << count | x >>> -count; }

    public static long rotateRight(long x, int count) { return x >>> count | x << -count; }

    public static long lowestOneBit(long x) { return x & -x; }

    public static long highestOneBit(long x) { return x & MIN_VALUE >>> numberOfLeadingZeros(x); }

    public static int numberOfTrailingZeros(long x) { return bitCount(~x & x - 1); }

    public static int numberOfLeadingZeros(long x) {
        for (int shift = 1; shift < 64; shift *= 2) x |= x >>> shift;
        return bitCount(~x);
    }

    public static int bitCount(long x) {
        int count = 0;
        for (; x != 0; x &= x - 1) count++;
        return count;
    }

    public static long reverseBytes(long x) {
        long reversed = 0;
        for (int shift = 0; shift < 64; shift += 8) reversed = reversed << 8 | x >>> shift & 0xff;
        return reversed;
    }

    public static long reverse(long x) {
        x = x >>> 1 & 0x5555555555555555L | (x & 0x5555555555555555L) << 1;
        x = x >>> 2 & 0x3333333333333333L | (x & 0x3333333333333333L) << 2;
        x = x >>> 4 & 0x0f0f0f0f0f0f0f0fL | (x & 0x0f0f0f0f0f0f0f0fL) << 4;
        return reverseBytes(x);
    }

    public static long remainderUnsigned(long a, long b) { return a - divideUnsigned(a, b) * b; }

    public static long divideUnsigned(long a, long b) {
        if (b < 0) return compareUnsigned(a, b) < 0 ? 0 : 1;
        long estimate = (a >>> 1) / b << 1;
        return compareUnsigned(a - estimate * b, b) < 0 ? estimate : estimate + 1;
    }

    public static String toString(long x) { return x < 0 ? "-" + digits(-x, 10) : digits(x, 10); }

    public static String toHexString(long x) { return digits(x, 16); }

    private static String digits(long unsigned, int radix) {
        char[] digits = new char[20];
        int start = digits.length;
        do {
            digits[--start] = "0123456789abcdef".charAt((int) remainderUnsigned(unsigned, radix));
            unsigned = divideUnsigned(unsigned, radix);
        } while (unsigned != 0);
        return new String(digits, start, digits.length - start);
    }
}
