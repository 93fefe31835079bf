package sun.security.provider;

import jdk.internal.misc.Unsafe;

/** The compression functions of SHA-1 and SHA-2. Callers have checked the ranges. */
final class SundaTwins {
    private static final Unsafe MEMORY = Unsafe.getUnsafe();
    private static final long STATE_1 = MEMORY.objectFieldOffset(SHA.class, "state");
    private static final long STATE_256 = MEMORY.objectFieldOffset(SHA2.class, "state");
    private static final long STATE_512 = MEMORY.objectFieldOffset(SHA5.class, "state");
    private static final long BLOCK_SIZE = MEMORY.objectFieldOffset(DigestBase.class, "blockSize");
    /** No collection can start during a native, so each takes this many bytes at most. */
    private static final int CHUNK = 1 << 16;

    static void implCompress0(DigestBase digest, byte[] bytes, int start) {
        compress(digest, bytes, start, MEMORY.getInt(digest, BLOCK_SIZE));
    }

    /** Takes the blocks that start at or before `last`, and gives their end. */
    static int implCompressMultiBlock0(DigestBase digest, byte[] bytes, int start, int last) {
        int size = MEMORY.getInt(digest, BLOCK_SIZE);
        while (start <= last) {
            int length = Math.min(last - start + size, CHUNK) & -size;
            if (!compress(digest, bytes, start, length)) break;
            start += length;
        }
        for (; start <= last; start += size) digest.implCompress(bytes, start);
        return start;
    }

    /** Tells whether the digest is one of the three. */
    private static boolean compress(DigestBase digest, byte[] bytes, int start, int length) {
        if (digest instanceof SHA2) sha256((int[]) MEMORY.getReference(digest, STATE_256), bytes, start, length);
        else if (digest instanceof SHA) sha1((int[]) MEMORY.getReference(digest, STATE_1), bytes, start, length);
        else if (digest instanceof SHA5) sha512((long[]) MEMORY.getReference(digest, STATE_512), bytes, start, length);
        else return false;
        return true;
    }

    private static native void sha1(int[] state, byte[] bytes, int start, int length);

    private static native void sha256(int[] state, byte[] bytes, int start, int length);

    private static native void sha512(long[] state, byte[] bytes, int start, int length);
}
