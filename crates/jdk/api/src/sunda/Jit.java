package sunda;

import java.util.Objects;

/** Asks the compiler for code that is specialized on values known only at run time. */
public final class Jit {
    private Jit() {}

    /**
     * Gives an object that does what {@code function} does, when it is called through the interface {@code type}.
     *
     * <p>Sunda compiles its methods with all that {@code function} reaches through final fields, strings, immutable
     * lists and the {@code Const} arrays of this package taken as constants. Other fields and arrays are read at each
     * call. Other JVMs run the body below, and so give back {@code function} itself.
     *
     * @throws NullPointerException if an argument is null
     * @throws IllegalArgumentException if {@code type} is no interface
     * @throws ClassCastException if {@code function} does not implement it
     */
    public static <T> T specialize(Class<T> type, T function) {
        Objects.requireNonNull(type, "type");
        Objects.requireNonNull(function, "function");
        if (type.isInterface()) {
            return type.cast(function);
        }
        throw new IllegalArgumentException("not an interface: " + type.getName());
    }
}
