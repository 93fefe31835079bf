package com.sun.crypto.provider;

import jdk.internal.misc.Unsafe;

/** AES by itself and in three modes, which also serve other ciphers. Input is copied, and then changed in place. */
final class SundaTwins {
    private static final Unsafe MEMORY = Unsafe.getUnsafe();
    private static final long KEY = MEMORY.objectFieldOffset(AESCrypt.class, "lastKey");
    private static final long EXPANDED_KEY = MEMORY.objectFieldOffset(AESCrypt.class, "sunda$key");
    private static final long SCHEDULE = MEMORY.objectFieldOffset(AESCrypt.class, "sunda$schedule");
    private static final long KEY_STREAM = MEMORY.objectFieldOffset(CounterMode.class, "encryptedCounter");
    private static final long USED = MEMORY.objectFieldOffset(CounterMode.class, "used");
    private static final int BLOCK = 16;
    /** No collection can start during a native, so each takes this many bytes at most. */
    private static final int CHUNK = 1 << 16;
    private static final int ENCRYPT = 0, DECRYPT = 1, CHAIN = 2, UNCHAIN = 3, COUNT = 4;

    static void implEncryptBlock(AESCrypt aes, byte[] in, int from, byte[] out, int to) {
        run(ENCRYPT, aes, null, in, from, BLOCK, out, to);
    }

    static void implDecryptBlock(AESCrypt aes, byte[] in, int from, byte[] out, int to) {
        run(DECRYPT, aes, null, in, from, BLOCK, out, to);
    }

    static int implECBEncrypt(ElectronicCodeBook mode, byte[] in, int from, int length, byte[] out, int to) {
        if (mode.embeddedCipher instanceof AESCrypt aes) return run(ENCRYPT, aes, null, in, from, length, out, to);
        for (int at = 0; at < length; at += mode.blockSize) mode.embeddedCipher.encryptBlock(in, from + at, out, to + at);
        return length;
    }

    static int implECBDecrypt(ElectronicCodeBook mode, byte[] in, int from, int length, byte[] out, int to) {
        if (mode.embeddedCipher instanceof AESCrypt aes) return run(DECRYPT, aes, null, in, from, length, out, to);
        for (int at = 0; at < length; at += mode.blockSize) mode.embeddedCipher.decryptBlock(in, from + at, out, to + at);
        return length;
    }

    static int implEncrypt(CipherBlockChaining mode, byte[] in, int from, int length, byte[] out, int to) {
        byte[] previous = mode.r;
        if (mode.embeddedCipher instanceof AESCrypt aes) return run(CHAIN, aes, previous, in, from, length, out, to);
        for (int at = 0, size = mode.blockSize; at < length; at += size) {
            for (int i = 0; i < size; i++) previous[i] ^= in[from + at + i];
            mode.embeddedCipher.encryptBlock(previous, 0, out, to + at);
            System.arraycopy(out, to + at, previous, 0, size);
        }
        return length;
    }

    static int implDecrypt(CipherBlockChaining mode, byte[] in, int from, int length, byte[] out, int to) {
        byte[] previous = mode.r;
        if (mode.embeddedCipher instanceof AESCrypt aes) return run(UNCHAIN, aes, previous, in, from, length, out, to);
        byte[] mixed = new byte[mode.blockSize];
        for (int at = 0; at < length; at += mixed.length) {
            mode.embeddedCipher.decryptBlock(in, from + at, mixed, 0);
            for (int i = 0; i < mixed.length; i++) mixed[i] ^= previous[i];
            System.arraycopy(in, from + at, previous, 0, mixed.length);
            System.arraycopy(mixed, 0, out, to + at, mixed.length);
        }
        return length;
    }

    static int implCrypt(CounterMode mode, byte[] in, int from, int length, byte[] out, int to) {
        byte[] counter = mode.counter, stream = (byte[]) MEMORY.getReference(mode, KEY_STREAM);
        int used = MEMORY.getInt(mode, USED);
        for (int at = 0; at < length; ) {
            if (used < stream.length) {
                out[to + at] = (byte) (in[from + at++] ^ stream[used++]);
            } else if (length - at >= BLOCK && mode.embeddedCipher instanceof AESCrypt aes) {
                at += run(COUNT, aes, counter, in, from + at, length - at & -BLOCK, out, to + at);
            } else {
                mode.embeddedCipher.encryptBlock(counter, 0, stream, 0);
                for (int i = counter.length - 1; i >= 0 && ++counter[i] == 0; ) i--;
                used = 0;
            }
        }
        MEMORY.putInt(mode, USED, used);
        return length;
    }

    private static int run(int action, AESCrypt aes, byte[] state, byte[] in, int from, int length, byte[] out, int to) {
        long[] key = schedule(aes);
        for (int at = 0, count; at < length; at += count) {
            count = Math.min(length - at, CHUNK);
            System.arraycopy(in, from + at, out, to + at, count);
            if (action == ENCRYPT) encrypt(key, out, to + at, count);
            else if (action == DECRYPT) decrypt(key, out, to + at, count);
            else if (action == CHAIN) chain(key, state, out, to + at, count);
            else if (action == UNCHAIN) unchain(key, state, out, to + at, count);
            else count(key, state, out, to + at, count);
        }
        return length;
    }

    /** The cipher makes a new array for each new key. */
    private static long[] schedule(AESCrypt aes) {
        Object key = MEMORY.getReference(aes, KEY);
        if (key != MEMORY.getReference(aes, EXPANDED_KEY)) {
            MEMORY.putReference(aes, SCHEDULE, expand((byte[]) key));
            MEMORY.putReference(aes, EXPANDED_KEY, key);
        }
        return (long[]) MEMORY.getReference(aes, SCHEDULE);
    }

    private static native long[] expand(byte[] key);

    private static native void encrypt(long[] key, byte[] bytes, int start, int length);

    private static native void decrypt(long[] key, byte[] bytes, int start, int length);

    private static native void chain(long[] key, byte[] previous, byte[] bytes, int start, int length);

    private static native void unchain(long[] key, byte[] previous, byte[] bytes, int start, int length);

    private static native void count(long[] key, byte[] counter, byte[] bytes, int start, int length);
}
