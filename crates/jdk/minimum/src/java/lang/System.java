package java.lang;

public final class System {
    private System() {}

    public static native void arraycopy(Object from, int fromIndex, Object to, int toIndex, int length);

    public static native long nanoTime();

    public static native long currentTimeMillis();

    public static native int identityHashCode(Object object);
}
