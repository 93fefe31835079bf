package sunda.internal;

import jdk.internal.misc.Unsafe;

/** The library finds an enum's constants by reflection, for which it must boot. EnumMap, EnumSet and valueOf ask. */
final class Enums {
    private static final Unsafe MEMORY = Unsafe.getUnsafe();
    private static final long CONSTANTS = MEMORY.objectFieldOffset(Class.class, "enumConstants");

    static Object getEnumConstantsShared(Class<?> type) {
        Object constants = MEMORY.getReferenceVolatile(type, CONSTANTS);
        if (constants == null && (constants = values(type)) != null) MEMORY.putReferenceVolatile(type, CONSTANTS, constants);
        return constants;
    }

    private static native Object[] values(Class<?> type);
}
