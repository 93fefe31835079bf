package java.lang;

public final class Class<T> implements java.io.Serializable {
    // The runtime writes both.
    private transient String name;
    private Class<?> componentType;

    private Class() {}

    public String getName() { return name != null ? name : initClassName(); }

    public Class<?> getComponentType() { return componentType; }

    public boolean desiredAssertionStatus() { return desiredAssertionStatus0(this); }

    public String toString() { return (isInterface() ? "interface " : isPrimitive() ? "" : "class ") + getName(); }

    public native Class<? super T> getSuperclass();

    public native boolean isInstance(Object object);

    public native boolean isAssignableFrom(Class<?> other);

    public native boolean isInterface();

    public native boolean isArray();

    public native boolean isPrimitive();

    static native <T> Class<T> getPrimitiveClass(String name);

    private native String initClassName();

    private static native boolean desiredAssertionStatus0(Class<?> type);
}
