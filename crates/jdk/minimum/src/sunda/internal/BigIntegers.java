package sunda.internal;

import jdk.internal.misc.Unsafe;

/** The arithmetic of BigInteger, on limbs of 64 bits. Magnitudes have their most significant word first. */
final class BigIntegers {
    private static final Unsafe MEMORY = Unsafe.getUnsafe();
    private static final long WORD = 0xffffffffL;

    /** The two words before an index, which the caller has checked. */
    private static long limb(int[] words, int end) { return Long.rotateLeft(MEMORY.getLong(words, 8 + 4L * end), 32); }

    private static void setLimb(int[] words, int end, long limb) { MEMORY.putLong(words, 8 + 4L * end, Long.rotateLeft(limb, 32)); }

    static int[] add(int[] a, int[] b) {
        int[] longer = a.length < b.length ? b : a, shorter = a.length < b.length ? a : b, sum = new int[longer.length];
        int i = longer.length, j = shorter.length;
        long carry = 0;
        for (; j >= 2; i -= 2, j -= 2) {
            long x = limb(longer, i), y = limb(shorter, j), total = x + y + carry;
            carry = (x & y | (x | y) & ~total) >>> 63;
            setLimb(sum, i, total);
        }
        if (j == 1) carry += shorter[0] & WORD;
        for (; i > 0 && carry != 0; carry >>>= 32) {
            carry += longer[--i] & WORD;
            sum[i] = (int) carry;
        }
        if (i > 0) System.arraycopy(longer, 0, sum, 0, i);
        if (carry == 0) return sum;
        int[] grown = new int[sum.length + 1];
        System.arraycopy(sum, 0, grown, 1, sum.length);
        grown[0] = 1;
        return grown;
    }

    /** Subtracts a multiple of the divisor from the words after an offset, and gives what is still owed. */
    static int mulsub(Object self, int[] rest, int[] divisor, int factor, int length, int offset) {
        long owed = 0;
        for (int i = length; i > 0; i--) {
            // Only the last step depends on the word before, which keeps the chain short.
            long difference = (divisor[i - 1] & WORD) * (factor & WORD) + (~rest[offset + i] & WORD) + owed;
            rest[offset + i] = ~(int) difference;
            owed = difference >>> 32;
        }
        return (int) owed;
    }

    static int[] implMultiplyToLen(int[] x, int xLength, int[] y, int yLength, int[] product) {
        if (product == null || product.length < xLength + yLength) product = new int[xLength + yLength];
        if (xLength == 1 && yLength == 1) {
            long whole = (x[0] & 0xffffffffL) * (y[0] & 0xffffffffL);
            product[0] = (int) (whole >>> 32);
            product[1] = (int) whole;
        } else {
            multiply(x, xLength, y, yLength, product);
        }
        return product;
    }

    static int[] implSquareToLen(int[] x, int length, int[] product, int productLength) {
        return implMultiplyToLen(x, length, x, length, product);
    }

    static int[] implMontgomeryMultiply(int[] a, int[] b, int[] modulus, int length, long inverse, int[] product) {
        montgomery(a, b, modulus, length, product);
        return product;
    }

    static int[] implMontgomerySquare(int[] a, int[] modulus, int length, long inverse, int[] product) {
        return implMontgomeryMultiply(a, a, modulus, length, inverse, product);
    }

    private static native void multiply(int[] x, int xLength, int[] y, int yLength, int[] product);

    private static native void montgomery(int[] a, int[] b, int[] modulus, int length, int[] product);
}
