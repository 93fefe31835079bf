package sunda.internal;

import jdk.internal.misc.Unsafe;

/**
 * The loops over Latin-1 strings, eight characters at a time. Most strings are short, so these are made to be inlined.
 * An array's elements start and end at multiples of eight bytes, so its last word can be read whole.
 */
final class Strings {
    private static final Unsafe MEMORY = Unsafe.getUnsafe();
    private static final long ELEMENTS = 16;
    private static final long ONES = 0x0101010101010101L, HIGH_BITS = 0x8080808080808080L;
    private static final int[] POWERS_OF_31 = {1, 31, 961, 29791, 923521, 28629151, 887503681, 1742810335, -1807454463};
    /** From this length on, a search repays the call of a vector routine. */
    private static final int LONG = 48;

    private static long word(byte[] bytes, int index) { return MEMORY.getLong(bytes, ELEMENTS + index); }

    /** The first index at which two arrays differ. One that is not below the length means that none does. */
    private static int mismatch(byte[] a, byte[] b, int length) {
        int index = 0;
        for (; index < length; index += 8) {
            long difference = word(a, index) ^ word(b, index);
            if (difference != 0) return index + (Long.numberOfTrailingZeros(difference) >> 3);
        }
        return index;
    }

    static boolean equals(byte[] a, byte[] b) { return a.length == b.length && mismatch(a, b, a.length) >= a.length; }

    static int compareTo(byte[] a, byte[] b, int aLength, int bLength) {
        int length = Math.min(Math.min(aLength, bLength), Math.min(a.length, b.length));
        int index = mismatch(a, b, length);
        return index < length ? (a[index] & 0xff) - (b[index] & 0xff) : aLength - bLength;
    }

    /** The hash of eight characters: neighbours are combined in lanes of 16, 32 and 64 bits. */
    private static int hash(long word) {
        long pairs = (word & 0x00ff00ff00ff00ffL) * 31 + (word >>> 8 & 0x00ff00ff00ff00ffL);
        long quads = (pairs & 0x0000ffff0000ffffL) * 961 + (pairs >>> 16 & 0x0000ffff0000ffffL);
        return (int) quads * 923521 + (int) (quads >>> 32);
    }

    static int hashCode(byte[] value) {
        int sum = 0, index = 0;
        for (; index < value.length - 8; index += 8) sum = sum * -1807454463 + hash(word(value, index));
        int rest = value.length - index;
        return rest == 0 ? sum : sum * POWERS_OF_31[rest] + hash(word(value, index) << 64 - 8 * rest);
    }

    static int indexOfChar(byte[] value, int character, int from, int end) {
        end = Math.min(end, value.length);
        if (from < 0 || from >= end) return -1;
        long pattern = (character & 0xff) * ONES, before = ~(-1L << 8 * from);
        for (int index = from & ~7; index < end; index += 8, before = 0) {
            if (index - from >= LONG) return searchByte(value, character, index, end);
            long difference = word(value, index) ^ pattern | before;
            long zeros = difference - ONES & ~difference & HIGH_BITS;
            if (zeros != 0) {
                int found = index + (Long.numberOfTrailingZeros(zeros) >> 3);
                return found < end ? found : -1;
            }
        }
        return -1;
    }

    static boolean hasNegatives(byte[] bytes, int start, int length) { return countPositives(bytes, start, length) < length; }

    static int countPositives(byte[] bytes, int start, int length) {
        if (length <= 0) return length;
        int end = start + length;
        if (start < 0 || start > bytes.length - length) throw new ArrayIndexOutOfBoundsException();
        long wanted = HIGH_BITS << 8 * start;
        for (int index = start & ~7; index < end; index += 8, wanted = HIGH_BITS) {
            long negative = word(bytes, index) & wanted;
            if (negative != 0) return Math.min(index + (Long.numberOfTrailingZeros(negative) >> 3), end) - start;
        }
        return length;
    }

    static native int indexOf(byte[] value, int valueLength, byte[] wanted, int wantedLength, int from);

    private static native int searchByte(byte[] value, int character, int from, int end);
}
